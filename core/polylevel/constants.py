"""The tuned constants of the methods and the certificate, all of them.

benchmarks/ablation.py measures what happens without each. Limits on size, and numbers that follow from the
mathematics or from floating point, stand where they are used.
"""

# From residuals to a bound.

#: A sample that has missed the largest residuals understates their scatter by about this factor,
SCATTER_MARGIN = 2.5
#: and the scatter is taken to be at least this, for five points cannot show it. That of normal residuals is 2.
LEAST_SCATTER = 3.0
#: A point that had a say in the choice of terms counts as this much of one that had none.
STALE_EVIDENCE = 0.25

#: The strip in which a correction has a kink narrows by this factor at most, from one level to the next.
LEAST_NARROWING = 0.25

# The evidence that convergence needs.

#: Drawn points on the coarsest level,
BASE_POINTS = 64
#: on each finer fidelity of a list, whose target may have features of its own,
FIDELITY_POINTS = 24
#: and on a hierarchy's finest level, where its correction does not line up with the one before.
IRREGULAR_POINTS = 12
#: Corrections between levels: one can vanish by accident, and two give only one ratio.
LEAST_CORRECTIONS = 3
#: The probability beyond each input's value at a corner probe, and beyond the surrogate's value at an extreme one.
PROBE_PROBABILITY = 0.002
#: The most combinations of discrete inputs' values that are run at a time because no draw has had them.
UNSEEN_CELLS = 32
#: The look-ahead goes as deep as this multiple of the work so far buys, on a level at most this many times as
#: dear as the finest; each level counts as at least twice the one before.
LOOK_AHEAD_SHARE = 1.5
LOOK_AHEAD_FACTOR = 32

# The bias.

#: The corrections that its rate is taken from.
RECENT_CORRECTIONS = 4
#: The margin on a geometric series whose terms fall steadily, and on one whose terms do not.
STEADY_MARGIN = 1.1
IRREGULAR_MARGIN = 1.5
#: Irregular corrections are taken to fall by this ratio at best. Those that are only noise fall by the second at worst.
IRREGULAR_RATIO = 0.5
NOISE_RATIO = 0.9
#: Corrections line up above this cosine.
ALIGNED = 0.97
#: This share of what extrapolation adds stays in the bound: levels that miss a thin layer can fall steadily too.
EXTRAPOLATION_DOUBT = 0.08
#: A ratio that rises by this share from one level to the next is creeping, and the changes then fall by the second.
CREEP = 0.002
CREEPING_RATIO = 0.85
#: A look-ahead that finds k times the expected bias counts k times over, up to this.
SURPRISE = 30.0

# The adaptive method.

#: The first points of the coarsest level.
FIRST_POINTS = 16
#: A level's points grow by a share between these in one step.
LEAST_GROWTH = 0.15
MOST_GROWTH = 0.6
#: Points come from the optimal measures of the terms and of the likely next terms, and the rest from the inputs' law.
TERMS_SHARE = 0.4
NEXT_TERMS_SHARE = 0.35
#: Where one point holds this share of the squared error, the second share of a batch is drawn around it,
CONCENTRATED = 0.2
FOCUS_SHARE = 0.35
#: with this correlation of normal scores, or less if that would put the centre further out than the second.
FOCUS_CORRELATION = 0.7
FOCUS_RADIUS = 2.5
#: On a side where an input is cut off, runs leave out this multiple of the squared relative tolerance in probability.
BEYOND_REACH = 0.1
#: They go further once the tails take this share of the tolerance, which leaves too little for the fits.
TAIL_SHARE = 0.9
#: The arithmetic operations that one run on the coarsest level is taken to be worth, and one second.
OPERATIONS_PER_RUN = 2e6
OPERATIONS_PER_SECOND = 2e10

# The prior on the coefficients, for few runs.

#: a, the logarithm of a linear term's variance, and b, its change with each degree: the mean, its standard deviation,
#: and that of each input about it.
PRIOR_SIZE = (-3.0, 2.0, 2.5)
PRIOR_DECAY = (-2.0, 1.5, 1.0)
#: An input that matters more also has a slower decay, by this much b for each a.
PRIOR_TIE = 0.3
#: τ, the scatter of single degrees about that line.
PRIOR_SCATTER = 0.5
#: The mean and the standard deviation of log ω, and of the nugget's logarithm.
PRIOR_ADDITIVE = (-1.0, 3.0)
PRIOR_NUGGET = (-25.0, 8.0)
#: The standard deviation of the bend of the output's map.
PRIOR_BEND = 1.5
#: A level expects this share of the differences in a that the level below has found.
PRIOR_BORROWED = 0.5
#: At most this many ridges. Each of their weights has to gain this much deviance.
MOST_RIDGES = 3
RIDGE_COST = 2.0
#: The standard deviation of a ridge's weight, as a share of its own first guess and of an average weight.
RIDGE_SPREAD = 0.3
#: Hypotheses are averaged by this power of their posterior density.
HYPOTHESIS_POWER = 0.5
#: A mapped fit whose relative error is this may go to three times the map's steepest slope among the runs.
TRUSTED_ERROR = 0.01
#: Chosen terms are preferred where their leave-one-out error is this many times less than the shrunk fit's.
SPARSE_ADVANTAGE = 4.0
#: The margin on an error whose residuals only the prior can weigh.
PRIOR_MARGIN = 1.65

# Spending a budget.

#: A point is dear if it takes longer than this.
DEAR_SECONDS = 0.01
#: The share of a small budget that is spent before anything is learnt.
FIRST_SHARE = 0.45

# Giving up.

#: An error that falls more slowly than this power of the points prompts a test for noise.
STALLED_RATE = 0.4
#: Slow convergence is declared after this many points, and levels that do not converge once they cost this much more.
PATIENCE_POINTS = 2000
PATIENCE_COST = 1e4

# Schedules and plans.

#: A fit whose G has a smaller eigenvalue amplifies its residual too much, and draws more points.
LEAST_EIGENVALUE = 0.04

# Cubature.

#: The plain formulas cover less than they claim. The factors on their widths, by design and kernel order.
WIDTH_FACTORS = {("sobol", 1): 1.5, ("lattice", 1): 2.0, ("lattice", 2): 3.0, ("random", 0): 1.2}
#: Past this kurtosis, the tail of the values sets the width.
HEAVY_KURTOSIS = 50.0
#: Values whose variation rests on fewer points than this may hide more of it between them.
LEAST_SUPPORT = 10

# Tables.

#: Unless they fit exactly, rows give no error estimate if they are fewer than this, or on any level outnumber its terms
#: by less than the second.
LEAST_ROWS = 20
SPARE_ROWS = 7
#: Past the values that it has seen, a fit's relative error is this many times that among them.
EXTRAPOLATION_LOSS = 10.0
