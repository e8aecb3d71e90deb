"""Usage: write_scalars.py torch|tensorboardx|tensorflow DIRECTORY SCALE [GATE]. Writes an event file, printing nothing.

At steps 1 to 5, `loss` is SCALE / step and `eval/accuracy` is step / 10. Step 4 waits until the file GATE exists.
"""

import os
import sys
import time

library, directory, scale, *gate = sys.argv[1:]
if library == "tensorflow":
    import tensorflow as tf

    writer = tf.summary.create_file_writer(directory)
    writer.set_as_default()
    add_scalar, add_text = tf.summary.scalar, tf.summary.text
else:
    if library == "torch":
        from torch.utils.tensorboard import SummaryWriter
    else:
        from tensorboardX import SummaryWriter

    writer = SummaryWriter(directory, flush_secs=1)
    add_scalar, add_text = writer.add_scalar, writer.add_text

for step in range(1, 6):
    while step == 4 and gate and not os.path.exists(gate[0]):
        writer.flush()
        time.sleep(0.05)
    add_scalar("loss", float(scale) / step, step)
    add_scalar("eval/accuracy", step / 10, step)
    add_text("note", "no number", step)
writer.close()
