# @package _global_
defaults:
  - /recipe

env:
  name: gym
  id: null
  kwargs: {}
  deterministic: null # true or false, to overrule what is known of the environment
  masks: true # false lets the agent take the actions that the environment marks as forbidden
  model: null # an MDP file that describes the environment, for exact metrics
  preprocess: true # false leaves an Atari game's frames and rewards as they are
