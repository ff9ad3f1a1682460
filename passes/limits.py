"""The stated limits. docs/reference/limits.md lists them for users."""

MAX_QUBITS = 100_000
MAX_LINKS = 1_000_000
MAX_LAYERS = 64
MAX_BITS = 32
MAX_STEPS = 100_000
MAX_GATES = 10**9

MAX_TERMS = 2**24
MAX_PRODUCTS = 2**25
MAX_LINK_WORK = 2**29  # links of polynomial units × (qubits + 4,096)
MAX_MOMENT_WORK = 2**44  # pairs of products of inputs × samples × pairs of their 16-bit words
MAX_TABLE_QUBITS = 24
MAX_TABLE_WORK = 2**33  # assignments × samples

MAX_FIT_DEGREE = 20
MAX_MATRIX_QUBITS = 16
MAX_DENSE_MATRIX_QUBITS = 10

MAX_EXPRESSION_LENGTH = 20_000
MAX_EXPRESSION_DEPTH = 50
MAX_EXPONENT = 64
MAX_NUMBER_BITS = 2**14  # of an exact numerator or denominator
