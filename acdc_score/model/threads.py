"""The environment that keeps NumPy and the k-d tree to one thread: cores are shared out by process."""

ONE_THREAD_EACH = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
