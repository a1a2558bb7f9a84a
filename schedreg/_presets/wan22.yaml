# Wan 2.2 T2V-A14B with UniPC, as Wan's own code runs it.
# Source: Wan-Video/Wan2.2 42bf4cfaa3, wan/configs/wan_t2v_A14B.py and
#   wan/utils/fm_solvers_unipc.py.
# The low-noise model takes over below 0.875. For I2V-A14B, set shift to 5; its boundary is 0.9.
# diffusers' conversion script gives both a shift of 3.
type: flow_linear
steps: 40
shift: 12
start: 0.999
