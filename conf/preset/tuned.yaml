# @package _global_
# The values for each problem and agent are in ../tuned.yaml.
preset: tuned
