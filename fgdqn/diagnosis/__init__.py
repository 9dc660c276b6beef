"""Finds out why a run fell short, and what fixes it.

**With a model**, a policy's loss is set against what is at stake. That is what random play loses, or the size of the
optimal policy's own rewards if that is less. A job has failed if its seeds lose more than 5% of that on average, or if
`train` called it poor. Between 0.5% and 5%, only `bias` and `capacity` are named, since no training removes them. The
loss is in the run's own criterion, unless only the undiscounted return shows the failure.

Values diverge if the run was stopped for that, or if |Q| is still growing at three times both its first size and the
largest value that the rewards allow. Otherwise, up to three failing seeds go through these stages, each of which gives
a policy:

- `run` is the run's own policy.
- `gamma` is the optimum for the run's gamma. It points to `discount`.
- `network` is the best that a direct fit of the network to the optimal actions finds. It points to `capacity`.
- `values` is that of a fit to the optimal Q, for a network with hidden layers and fewer weights than there are pairs.
  It also points to `capacity`.
- `tried` is the optimum without the pairs that had fewer than 30 tries and less than a tenth of an even share. It
  points to `exploration`, if `data` loses as much.
- `rule` is where the rule ends after 2,000 updates on batches of 256 from the model. It starts from the fit, or with
  linear features from where the run ended. It points to `bias`, or to `capacity` if the fits lose more than 5%.
- `data` is the optimum of the model that the stored transitions make. It points to `data`.

The cause is the first stage whose policy loses at least half as much as the run, and `optimization` if there is none.
The stage `rule` can miss the bias of `replay.n_step` without `replay.cut`, and a biased gradient with several rest
points. So `optimization` becomes `bias` if removing that bias is what fixes the run.

**Without a model**, the worst seed is examined in this order:

1. Its values may diverge, or it may have reached the problem's goal. If every step paid the same and nothing else tells
   actions apart, the cause is `exploration`. Otherwise each cause looks for its signs, and the first strong one is
   printed as the likely cause. Each file in `fgdqn/diagnosis/causes/` has one cause's signs and thresholds.
2. Where observations recur and the past does not matter, the stored transitions make a model. If the optimum of one
   half of them beats the run's policy on the other half, the stages above run on that model. If the model mispredicts
   what the run earns, or lacks an action in a common state, trials decide instead.
3. If the two halves disagree widely, the cause is `data`. Otherwise more exploration and more steps are tried.
4. Without such a model, runs change one thing each, and the change that helps names the cause. Causes with a strong
   sign come first, and one with no sign gets a single trial.

`none` needs the goal to be reached, or else all of this. Observations recur, the run clearly beats random play, and it
tried every action in each state that it reached. Its transitions hold no clearly better policy, and their halves agree
within 10% of what is at stake. By a permutation test, neither the step's number nor earlier steps predict what happens
next. More exploration did not help where an action was hardly tried, nor did more data where the halves differ by over
1%.

**On a log**, policies are judged by their estimates, and the first of these that applies is the cause:

1. `divergence`, as above.
2. `capacity`, `bias` or `optimization`, if states are finite and the estimate lies below the interval of the log's
   exact solution, by more than 5% of that solution's distance from the behaviour.
3. `discount`, if the behaviour clearly earns more without the discount.
4. `none`, if the policy is better than the behaviour and has come 95% of the way to the exact solution. With vectors,
   the lower end of its interval must come that far towards the most that the rewards allow. A policy that is better but
   falls short of this gets `unknown`.
5. `exploration`, if the behaviour left its usual action at most a tenth as often as random play would.
6. `data` if the interval is still wide, and otherwise `unknown`.

With vectors, a policy below the behaviour gets `optimization` if another step size or more updates help. On a log,
`discount`, `exploration` and `data` have no fix. Fresh seeds share the held-out rows, so a fix's estimate is a little
optimistic.

**A fix** is chosen on the failing seeds. The defaults of the keys that you set are tried first, and the whole recipe
last. It is then trained on 2 to 6 fresh seeds, or on twice as many where a seed costs less than its compilation. The
baseline is all of the run's own seeds, with fresh ones added until it has as many. The gain must pass a one-sided
t-test at 95%, and close 60% of the gap. Where the optimum is unknown, it must be a tenth of what the result is worth. A
goal may be out of reach, so a tenth of the way to it is enough for a gain of half that worth. A seed that diverges
counts as no better than random play.

Unless a fix is known to cure the run, its worst seed is examined as the run was, and the fix for what shows there is
added if it passes the same test. If the likeliest fix does not help at all, the two are tried together.

**The budget** is in work, which is estimated from the steps, the updates and the network's size. A job may use 20 times
the work of one seed, or about a minute of one core if that is more. Each call that runs out doubles that for the next.

A cause becomes `unknown` if the changes that should remove it were tried, and each closed less than 30% of the gap.
Diverging values, untried actions and a `discount` that the model proves stand whatever the trials show. For a run from
an earlier version, a fix also pins the settings whose defaults have changed. An interrupted run gets the command that
resumes it.
"""
