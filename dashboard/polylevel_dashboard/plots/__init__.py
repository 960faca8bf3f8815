"""Bokeh figures in the dashboard's look, whose data and ranges a view updates in place."""
