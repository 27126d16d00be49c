"""The numbers of `auto` and `estimate_noise` that were tuned on data. See docs/how-it-works.md.

The numbers that stay in the other files are floors against dividing by zero, tolerances and
steps of solvers, limits of memory, thresholds of notes, and constants of a saved model's features.
Read these as `tuned.NAME`, so that `benchmarks/ablation.py` can change them.
"""

# The noise model.
# "No noise" still allows this rate of mistakes, so that one glaring mistake in many rows is found.
LEAST_RATE = 1e-4
# The cost of any noise, in nats, is this over the root of (rows × the nats explained).
CAUTION = 300.0
# An uneven pattern can mend a poor classifier. It must gain so many nats for each label that it
# places otherwise than the even pattern does.
MISFIT = 0.08
# Once even noise beats no noise by these nats, that cost counts at most `TRUSTED_ROWS` rows.
BEYOND_DOUBT = 20.0
# Instance-dependent noise: a hypothesis's `lean`, the `slips` that are tried, and its cost in nats.
LEAN, SLIPS, LEAN_COST = 0.35, (0.1, 0.01), 4.0
# Classes that overlap leave at least this share of the rows within half the median margin. Fewer
# are evidence of separated classes, worth at most these nats. Their median margin is then this.
BETWEEN, GAP_WORTH, SURE_MARGIN = 0.18, 8.0, 10.0
# A gap between a few categories says less. It counts only up to this share of stray labels.
CATEGORIES, MOST_STRAYS = 12, 0.2
# The tree of such categories has this many leaves more than there are classes. It counts if it
# makes this share of the learners' predictions.
SPARE_LEAVES, SAME_PREDICTIONS = 2, 0.97
# Even noise sends fewer mistakes to a label that has under this part of an equal share of rows.
RARE_LABEL = 0.1
# The prior deviation of the logits.
LOGIT_DEVIATION = 4.0
# The range of the wrong share is as wide as if there were at most so many rows.
TRUSTED_ROWS = 5000
# Logits are multiplied by this where classes are taken not to overlap.
SHARPNESS = 2.0
# A class's rate of error that lies d from their mean costs `log(1 + (d / this)²)`.
RATE_SPREAD = 0.03
# The range of pseudo-counts in which the prior on T looks for the likeliest.
WEAKEST_PRIOR, STRONGEST_PRIOR = 0.1, 1000.0
# The prior `sparse` drops confusions of under this share of a class.
SPARSE_SHARE = 0.005
# The floor under probabilities whose logarithm is taken, spread over the classes.
FLOOR = 0.03
# The part that is left of a higher floor, which a model's probabilities have by themselves.
FLOOR_LEFT = 0.005
# The lowest probability is such a floor if this share of the rows come within this share of it.
PILED = 0.1

# The learners.
FOLDS = 3
# The grid of L2 penalties: the strongest, as a multiple of the features' summed variance; the
# number of rungs; and the factor by which each is weaker than the last.
FIRST_PENALTY, RUNGS, RUNG_FACTOR = 2.0, 8, 4.0
# The search starts at the rung nearest to the strongest penalty times this many over the classes.
FEW_CLASSES = 10
# The search ends at a rung that is this many nats worse than the best.
RUNG_PATIENCE = 10.0
# Soft labels are far less noisy than given ones, so their penalty is divided by this.
SOFT_RELIEF = 8.0

# Networks. The warm-up has this many epochs times the root of all of them.
WARMUP = 0.5
# T̂ is counted on this share of each predicted class.
SUREST = 0.2
# Each prediction in an example's running mean weighs this much beside the next.
MEMORY = 0.7
# That mean enters the example's target to the power λ, which is its largest entry to this power.
HOLDING = 8
# The powers of that mean with which T is fitted. Each unit of power earns these nats a row, times
# the rate of noise.
POWERS, POWER_BONUS = (1.0, 1.25, 1.5, 2.0), 0.3
# A class is lifted if it falls below this part of the share that so many steps of EM imply.
KEPT_SHARE, SHARE_STEPS = 0.9, 10
# It must have a twin: a class whose row of T lies within this share of the usual distance.
TWINS = 0.4
# The network after the warm-up speaks for "no noise", unless it is outdone by these nats a row.
OUTGROWN = 0.02
# The rows × parameters up to which a network is also trained in folds.
AFFORDABLE = 1e9
# The parameters and epochs from which pictures get a second view.
LARGE_NETWORK, LONG_RUN = 1e6, 30
# With it: MixUp's α, and the epochs over which the weights are averaged.
MIXUP, AVERAGED_EPOCHS = 1.0, 1.0

# Richer learners are tried on this many rows. They join if together they gain these nats, and
# this share of what the linear model explains.
TRIAL_ROWS, LEAST_GAIN, LEAST_GAIN_SHARE = 5000, 8.0, 0.02
# With more rows than that, they are screened out if a rough stack gains under this share of it.
SCREENING_SHARE = 0.4
# A learner with less than this share of the stack is dropped, and so is a model of the repair with
# less than this part of the best one's.
LEAST_SHARE = 0.05
# The kernel's landmarks.
LANDMARKS = 400
# A column may be codes if it has this many rows for each value. The most indicators in all.
ROWS_A_CODE, MOST_CODES = 10, 400
# The lengths of the runs of characters in a text.
NGRAM_LENGTHS = (2, 5)
# The forest that judges labels: its trees, the share of rows that each sees, and its least leaf.
JUDGING_TREES, JUDGING_SHARE, JUDGING_LEAF = 150, 0.7, 5
# The trees of a rough forest: for screening, or for cross-validated predictions.
ROUGH_TREES = 40
# The forest that predicts, whose labels are cleaner and whose leaves are single rows.
PREDICTING_TREES = 100
# A split looks at this share of the features, and at most this many.
SPLIT_SHARE, SPLIT_FEATURES = 0.5, 32
# In undoing T: the ridge, and the rounds.
UNMIX_RIDGE, UNMIX_ROUNDS = 0.01, 2
# The user's classifier: its folds, and the least chance at which a class is given as a soft label.
OWN_FOLDS, LEAST_SOFT_LABEL = 5, 0.1

# The repair from gold labels.
# Its folds, and the floor under T, spread over the classes.
REPAIR_FOLDS, REPAIR_FLOOR = 10, 0.01
# The most by which a logit may lie below its row's highest.
WIDEST_GAP = 15.0
# The prior deviations of the coefficients of the logits, the log-evidence and the one-hot label.
TERM_DEVIATIONS = (0.5, 0.5, 3.0)
# Those of the confidence and its square, and of each of the annotators who get a weight.
CONFIDENCE_DEVIATIONS, VOTE_DEVIATION, WEIGHED_ANNOTATORS = (1.0, 0.3), 0.5, 20
# Until gold labels say more, one deviation of confidence adds this to the log-odds of a label.
CONFIDENCE_WORTH = 0.5
# An annotator leads if right on so many more audited items than the crowd. That keeps this weight.
LEAD, LEFT_TO_CROWD = 1, 0.25
# Those of each class's weights for a constant, for the label and for the logits.
OWN_DEVIATIONS = (0.5, 0.3, 1.0)
# The multiples of these that are tried without a view, and the deviations tried for a view.
OWN_SCALES, VIEW_SCALES = (0.0, 1.0, 3.0), (2.0, 4.0, 8.0)
# The deviation of the term for how corrections were picked falls through the first range as the
# share of them that confirms a label rises through the second.
PICKING, CONFIRMED = (30.0, 1.5), (0.02, 0.08)
# So many confirmed labels show that the top of the list was read, and not just accepted.
CONFIRMATIONS = 3
# The prior odds of changing nothing, and how much a held-out loss counts against a model.
INERTIA, LOSS_WEIGHT = 10.0, 0.25
# The floor under a gold label's chance, spread over the classes.
CHECKER_SLIPS = 0.003
# Views are made from this many rows. A row's neighbours, and the directions of the texts.
VIEW_ROWS, NEIGHBOURS, TOPICS = 10_000, 15, 100
# A repair that moves this share of the posterior overturns the choice of learners.
OVERTURNING = 0.05
# The first rung of the penalties for a learner that joins then.
JOINING_RUNG = 2
# An audit's intervals allow for this many errors of the model that the sample does not show.
UNSEEN_ERRORS = 1.0

# Several tags a row.
# The rates of forgetting a tag and of adding it that are compared. The first of each is "none".
FORGETTING = (0.002, 0.04, 0.1, 0.17, 0.25, 0.34, 0.45, 0.6)
ADDING = (0.0, 0.003, 0.01, 0.02, 0.04, 0.08, 0.16)
# A tag's rates cost a nat for every so many steps from the usual ones. Each spread is a hypothesis.
RATE_SPREADS = (0.3, 0.8)
# The nats that any noise costs: for each tag, and once. Each kind of it costs one more.
TAG_NOISE_COST = (0.25, 1.25)
# The part of its likeliest rates that a kind of noise keeps if it does not earn its cost.
TRACE = 0.02
# The prior deviations of the link: its constant, the learner's logit, the other tags, and its bend.
LINK_DEVIATIONS = (3.0, 1.0, 1.5, 0.15)
# The penalties that are tried in predicting a tag from the others.
TAG_RIDGES = (2.0, 10.0, 50.0, 250.0, 5000.0)
# The prior deviations of an audit's two shifts and its slope: for all tags, and for each.
TAG_REPAIR_DEVIATIONS = (4.0, 4.0, 0.5), (1.2, 1.2, 0.25)
# As `SOFT_RELIEF`; the mixtures of tags that a tree splits on; and a predicting tree's least leaf.
TAG_RELIEF, TAG_MIXTURES, TAG_LEAF = 3.0, 6, 2

# Rows of no class.
# The most axes that are whitened, and the share of the mean variance that is added to each.
OUTLIER_AXES, OUTLIER_RIDGE = 32, 0.5
# A label is predicted by the centres, with these nats for a usual margin, and by these neighbours.
CENTRE_SLOPES, OUTLIER_NEIGHBOURS = (2.0, 8.0, 32.0), 10
# The prior mean and deviation of the log-odds at a usual distance, and of each distance's slope.
OUTLIER_PRIOR = (-8.0, 2.0), (0.5, 1.0)
# The highest log-odds at a usual distance. Above it, hard rows and wrong labels pass for outliers.
MOST_OUTLIER_ODDS = -5.0
# The least share of random labels among the rows that have a class.
OUTLIER_SLIPS = 0.02
# The labels can raise those log-odds only if this share of their entropy is explained.
LEAST_EXPLAINED = 0.15
# The range of wrong labels allows for this share of the rows to be marked by mistake.
FALSE_OUTLIERS = 0.005
# A class with this share of outliers is merely broad.
BROAD_CLASS = 1 / 3
# For new rows: the weights of the two distances, and the share of ordinary ones that are marked.
NOVELTY_WEIGHTS, NOVEL_SHARE = (0.5, 1.0), 0.005

# Several annotators.
# The steps of EM. Where few votes leave many Ts equally likely, more steps only drift among them.
CROWD_STEPS = 20
# The votes that the crowd's rate of error counts for in an annotator's own. Few, so that a
# spammer shows within a handful of votes.
CROWD_RATE_VOTES = 4.0
# Near copies surely have at least this kappa. Below it, merely good annotators chain into groups.
COPY_KAPPA = 0.6
# Two annotators are dependent above this kappa within the true classes. Lower, and hard items would
# make experts pass for copies; higher, and copies could outvote annotators who are right on 80%.
DEPENDENT_KAPPA = 0.3
# The odds that an item's votes are one shared opinion, per unit of correlation between errors. Far
# above 1, since most shared errors end up in the consensus, where they do not show as errors.
SHARED_ODDS = 15.0
# The share of the items that need several annotators, for the votes to show their own noise. With
# fewer, most labels are checked by the features alone.
CROWD_OVERLAP = 1 / 3
# The pairs of an annotator and a label that the repair may learn about.
VIEW_PAIRS = 300
