# @package _global_
defaults:
  - /recipe

env:
  name: log
  path: null
  columns: # the file's own name for any of these. For a state, also a prefix or a list of columns
    state: null
    action: null
    reward: null
    cost: null
    next_state: null
    episode: null
    step: null
    terminated: null
    truncated: null
  terminal: null # the states that end an episode, or `last` where each episode is over at its last row
  cautious: true # false learns from the rows as they are, and may choose any action that they hold
  deterministic: null
