"""The polylevel dashboard: state, views and page. It calls only the public names of `polylevel`."""
