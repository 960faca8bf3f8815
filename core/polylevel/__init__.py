"""Polynomial surrogates of expensive simulators by multilevel weighted least squares, and fast cubature."""

from polylevel import fem, plot, problems
from polylevel.cubature.designs import cubature_points
from polylevel.cubature.integrate import expectation, expectation_steps, integrate, integrate_steps
from polylevel.cubature.result import Cubature
from polylevel.cubature.surrogate import KernelSurrogate, kernel_surrogate
from polylevel.engine.result import Level, Result
from polylevel.least_squares.fit import Fit, fit, gram_matrix
from polylevel.least_squares.stability import failure_probability, kappa, stability_constant, theorem_sample_size
from polylevel.least_squares.trials import StabilityCurve, stability_curve
from polylevel.models.evaluate import evaluate
from polylevel.models.model import Model
from polylevel.models.rates import Rates
from polylevel.models.reference import Reference
from polylevel.models.remote import umbridge_model
from polylevel.models.simulator import ModelError
from polylevel.models.status import Status
from polylevel.models.store import StoreError
from polylevel.models.threads import WorkerThreads
from polylevel.multilevel.complexity import Complexity, complexity
from polylevel.multilevel.planning.pilot import pilot
from polylevel.multilevel.planning.plan import Plan
from polylevel.multilevel.planning.prediction import Pilot, Prediction
from polylevel.multilevel.planning.run import run_plan
from polylevel.multilevel.schedules import schedule
from polylevel.polynomials.correlation import correlated
from polylevel.polynomials.expansion import Expansion, load
from polylevel.polynomials.index_sets import anisotropic, hyperbolic_cross, is_downward_closed, tensor, total_degree
from polylevel.polynomials.inputs import Inputs
from polylevel.polynomials.outputs import Field
from polylevel.polynomials.space import Space
from polylevel.sampling.measures import sample, weights
from polylevel.studies.approximate import approximate, approximate_steps
from polylevel.studies.study import Study
from polylevel.tables.fit import fit_table
from polylevel.tables.reading import read_table
from polylevel.tables.table import Table

# Results lie on a lower floor than figures.
Result._figures = plot.figures.for_notebook

__all__ = [
    "Complexity",
    "Cubature",
    "Expansion",
    "Field",
    "Fit",
    "Inputs",
    "KernelSurrogate",
    "Level",
    "Model",
    "ModelError",
    "Pilot",
    "Plan",
    "Prediction",
    "Rates",
    "Reference",
    "Result",
    "Space",
    "StabilityCurve",
    "Status",
    "StoreError",
    "Study",
    "Table",
    "WorkerThreads",
    "anisotropic",
    "approximate",
    "approximate_steps",
    "complexity",
    "correlated",
    "cubature_points",
    "evaluate",
    "expectation",
    "expectation_steps",
    "failure_probability",
    "fem",
    "fit",
    "fit_table",
    "gram_matrix",
    "hyperbolic_cross",
    "integrate",
    "integrate_steps",
    "is_downward_closed",
    "kappa",
    "kernel_surrogate",
    "load",
    "pilot",
    "plot",
    "problems",
    "read_table",
    "run_plan",
    "sample",
    "schedule",
    "stability_constant",
    "stability_curve",
    "tensor",
    "theorem_sample_size",
    "total_degree",
    "umbridge_model",
    "weights",
]
