# Wan distilled to four steps, as Self-Forcing and LightX2V run it.
# Source: guandeh17/Self-Forcing 33593df3e8, configs/self_forcing_dmd.yaml, utils/scheduler.py and
#   pipeline/causal_inference.py.
# Source: ModelTC/LightX2V f8aee98b54, configs/distill/ and
#   lightx2v/models/schedulers/wan/step_distill/scheduler.py.
# Both list the timesteps 1000, 750, 500 and 250, and shift them. Other steps give another even list.
# LightX2V takes Euler steps. Self-Forcing adds fresh noise to the denoised sample at each level.
type: flow_linear
steps: 4
shift: 5
train_steps: 1000
