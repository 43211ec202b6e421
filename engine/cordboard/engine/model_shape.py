"""The acoustic model's dimensions, shared by the graph that is trained and the stream that runs it."""

LAYERS = 4
WIDTH = 384
INNER_WIDTH = 1536  # Of each layer's perceptron.
HEADS = 6
HEAD_WIDTH = WIDTH // HEADS
HOPS_PER_STEP = 4  # The model gives one row of scores, a step, for every 40 ms.
EXTRA_HOPS = 3  # What its convolutions read beyond a block: two hops before it and one after.
LEFT_STEPS = 40  # How far back attention reaches in each layer.
BLOCK_STEPS = 64  # The most in one run of the streaming graph.
RIGHT_STEPS = 16  # How far ahead, though never past the end of the block.
