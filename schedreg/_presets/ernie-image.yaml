# ERNIE-Image, as diffusers runs it.
# Source: DenOfEquity/ersatzForge fca12a2884,
#   backend/huggingface/baidu/ERNIEImage/scheduler/scheduler_config.json.
# Source: diffusers 0.44.0, ErnieImagePipeline (grid and steps).
# Some copies of that config have a shift of 3.
type: flow_linear
steps: 50
shift: 4
