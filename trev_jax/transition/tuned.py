"""Every number of `auto` and `estimate_noise` that was chosen by trial. See docs/auto.md.

The numbers that stay in the other files are floors against dividing by zero, tolerances of
solvers, limits of memory, and constants of a saved model's features. Read these as `tuned.NAME`,
so that `benchmarks/ablation.py` can change them.
"""

# The first T is counted on this share of each predicted class, the surest.
SURE_SHARE = 0.7

# The prior deviation of a calibration's log-temperature, and of each of its biases.
CALIBRATION_DEVIATION = 1.0
# A class's rate of error that lies d from their mean costs `nats · log(1 + (d / spread)²)`.
RATE_NATS, RATE_SPREAD = 1.0, 0.03
# The range of pseudo-counts in which the prior on T looks for the likeliest.
WEAKEST_PRIOR, STRONGEST_PRIOR = 0.1, 1000.0
# The prior `sparse` drops confusions of under this share of a class.
SPARSE_SHARE = 0.005

# "No noise" still allows this rate of mistakes, so that one glaring mistake in many rows is found.
LEAST_RATE = 1e-4
# The nats by which a hypothesis with noise starts behind "no noise", and one with a lean behind it.
CAUTION, LEAN_COST = 300.0, 4.0
# A counted pattern can mend a poor classifier. It must gain so many nats for each label that it
# calls wrong beyond those of the even pattern.
MISFIT = 0.08
# The prior deviation of the logits.
LOGIT_DEVIATION = 4.0
# The leans that are tried, and the pull of a label that the example does not resemble at all.
LEAN, SLIPS = 0.35, (0.1, 0.01)
# The range of the wrong share is as wide as if there were at most so many rows.
TRUSTED_ROWS = 5000
# Where the user says that classes do not overlap, the logits are multiplied by this.
SHARPNESS = 2.0

# Linear learners: the folds.
FOLDS = 3
# The strongest L2 penalty is this many times the features' summed variance. Each of the rungs below
# it is weaker by a factor.
FIRST_PENALTY, RUNGS, RUNG_FACTOR = 2.0, 8, 4.0
# The search starts at the rung nearest to the strongest penalty times this many over the classes.
FEW_CLASSES = 10
# The search ends at a rung that is this many nats worse than the best.
RUNG_PATIENCE = 10.0
# Soft labels are far less noisy than given ones, so their penalty is divided by this.
SOFT_RELIEF = 8.0

# Networks: the revisions, and the rows × parameters up to which they are trained in folds.
DEEP_REVISIONS, AFFORDABLE = 4, 1e9

# Richer learners are tried on this many rows. They join if together they gain these nats, and
# this share of what the linear model explains.
TRIAL_ROWS, LEAST_GAIN, LEAST_GAIN_SHARE = 5000, 8.0, 0.02
# With more rows than that, the trial ends early if a rough blend gains under this share of it.
GLIMPSE_SHARE = 0.4
# A learner whose share of the blend is smaller than this is dropped.
LEAST_SHARE = 0.05
# The kernel's landmarks.
LANDMARKS = 400
# A column may be codes if it has this many rows for each value. The most indicators in all.
ROWS_A_CODE, MOST_CODES = 10, 400
# The lengths of the runs of characters in a text.
NGRAM_LENGTHS = (2, 5)
# The forest that judges labels: its trees, the share of rows that each sees, and its least leaf.
JUDGING_TREES, JUDGING_SHARE, JUDGING_LEAF = 150, 0.7, 5
# The trees that tell whether a linear model is too simple.
PROBING_TREES = 50
# The forest that predicts, whose labels are cleaner and whose leaves are single rows.
PREDICTING_TREES = 100
# A split looks at this share of the features, and at most this many.
SPLIT_SHARE, SPLIT_FEATURES = 0.5, 32
# In undoing T: the ridge, the floor that is spread over the classes, and the rounds.
UNMIX_RIDGE, UNMIX_FLOOR, UNMIX_ROUNDS = 0.01, 0.03, 2
# The user's classifier: its folds, and the least chance at which a class is given as a soft label.
OWN_FOLDS, LEAST_SOFT_LABEL = 5, 0.1

# The repair from checked rows: its folds, and the floor under T, spread over the classes.
REPAIR_FOLDS, REPAIR_FLOOR = 10, 0.01
# The most by which a logit may lie below its row's highest.
WIDEST_GAP = 15.0
# The prior deviations of the coefficients of the logits, the log-evidence and the one-hot label.
TERM_DEVIATIONS = (0.5, 0.5, 3.0)
# Those of each class's weights for a constant, for the label and for the logits.
OWN_DEVIATIONS = (0.5, 0.3, 1.0)
# The multiples of these that are tried without a view, and the deviations tried for a view.
OWN_SCALES, VIEW_SCALES = (0.0, 1.0, 3.0), (2.0, 4.0, 8.0)
# The deviation of the term for how corrections were picked falls through the first range as the
# share of them that confirms a label rises through the second.
PICKING, CONFIRMED = (30.0, 1.5), (0.02, 0.08)
# The prior odds of changing nothing, and how much a held-out loss counts against a model.
INERTIA, LOSS_WEIGHT = 10.0, 0.25
# The floor under a checked class's chance, spread over the classes.
CHECKER_SLIPS = 0.003
# A model with less than this part of the best one's share is dropped.
LEAST_ODDS = 0.05
# Views are made from this many rows. A row's neighbours, and the directions of the texts.
VIEW_ROWS, NEIGHBOURS, TOPICS = 10_000, 15, 100
# A repair that moves this share of the posterior overturns the choice of learners.
OVERTURNING = 0.05
# The first rung of the penalties for a learner that joins then, and the trees of a rehearsal.
JOINING_RUNG, REHEARSING_TREES = 2, 30
# An audit's intervals allow for this many errors of the model that the sample does not show.
UNSEEN_ERRORS = 1.0

# Several annotators: the steps of EM, and the votes that the crowd's rate counts for in one's own.
CROWD_STEPS, CROWD_RATE_VOTES = 30, 4.0
# Without features, the steps for each of an item's votes after the first.
CROWD_STEPS_A_VOTE = 6
# The prior on an annotator's T gets this share of its likeliest strength, which is looked for up to
# this many votes an entry. Expected counts vary less than real ones, and so ask for too much.
CROWD_STRENGTH, CROWD_STRONGEST = 0.5, 4.0
# The most that the vote weighted by skill counts for in the consensus.
CROWD_HEDGE = 0.5
# Beside perfect features, m votes on an item count as m / (1 + this · (m − 1)) independent ones.
CROWD_CORRELATION = 0.6
# The share of the items that need several annotators, for the votes to show their own noise.
CROWD_OVERLAP = 1 / 3
# With fewer: the folds that test whether an annotator differs, and how many are assumed not to.
CROWD_FOLDS, CROWD_ALIKE = 4, 3.0
# An annotator with this many votes, all for one label, is taken for a rule.
RULE_VOTES = 30
# The pairs of an annotator and a label that the repair may learn about.
VIEW_PAIRS = 300
# A pattern is named from this many votes. A guesser's kappa is below the second number, and a
# habit is this share of one label.
PATTERN_VOTES, GUESSING_SKILL, HABIT_SHARE = 10, 0.15, 0.95
