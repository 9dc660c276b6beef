"""The mean dynamics of linear learners, as a differential inclusion: one affine field in each greedy cone."""
