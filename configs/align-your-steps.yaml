# Align Your Steps (Sabour et al. 2024) for SD 1.5. The model supplies the timesteps.
type: align_your_steps
steps: 10
preset: sd15
model: {type: scaled_linear, steps: 1000}
