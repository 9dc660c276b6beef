"""Optional fast paths for a CPU. Each gives what the plain operation gives, up to rounding.

`dense.py` writes small matrix products out term by term, between optimization barriers. `convolution.py` gathers
patches, with the batch last for small images and a few at a time for large ones. `processor.py` holds the limits that
differ between processors. These habits of XLA shape the training loop too:

- It compiles a loop that touches few bytes into one kernel, unless the loop holds a scatter. `core/indexing.py` avoids
  scatters. Lifting that limit saves an eighth on the paper's CartPole but little elsewhere, and would change a user's
  own loops too.
- It vectorizes a sum only along a row, and as one chain of additions. Down the columns, use `dense.total`.
- It copies a buffer at every step unless the buffer is read only after it is written.
- It must not move work out of the loop of updates, which runs zero times on most steps.
- Calling a program costs tens of microseconds, so the loop calls a Python environment instead: `training/exchange.py`.
"""
