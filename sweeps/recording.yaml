# Your own data: a pendulum with friction, sampled 20 times a second, in degrees and with sensor noise.
# The file is generated, by make_recording.py. Its header names the columns, so `columns` is not needed.
data: recording.csv
model: [QPx2, hnn:damped, node]
seed: 0..2
