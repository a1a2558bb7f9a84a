# Every entry of every preset. presets.lock.json holds the numbers that they were released with.
schedules:
  animatediff train: {use: "animatediff:train"}
  animatediff sample: {use: "animatediff:sample"}
  chroma: {use: chroma}
  cogvideox train: {use: "cogvideox:train"}
  cogvideox sample: {use: "cogvideox:sample"}
  cogvideox-5b train: {use: "cogvideox-5b:train"}
  cogvideox-5b sample: {use: "cogvideox-5b:sample"}
  cosmos: {use: cosmos}
  cosmos2: {use: cosmos2}
  ddpm: {use: ddpm}
  diffusion-policy train: {use: "diffusion-policy:train"}
  diffusion-policy sample: {use: "diffusion-policy:sample"}
  dit train: {use: "dit:train"}
  dit sample: {use: "dit:sample"}
  dit respaced: {use: "dit:respaced"}
  edm-cifar10: {use: edm-cifar10}
  edm2: {use: edm2}
  ernie-image: {use: ernie-image}
  flux-dev: {use: flux-dev}
  flux-schnell: {use: flux-schnell}
  flux2: {use: flux2}
  hunyuan-dit train: {use: "hunyuan-dit:train"}
  hunyuan-dit sample: {use: "hunyuan-dit:sample"}
  hunyuan-video: {use: hunyuan-video}
  improved-ddpm train: {use: "improved-ddpm:train"}
  improved-ddpm respaced: {use: "improved-ddpm:respaced"}
  kolors train: {use: "kolors:train"}
  kolors sample: {use: "kolors:sample"}
  krea2: {use: krea2}
  krea2-turbo: {use: krea2-turbo}
  lcm train: {use: "lcm:train"}
  lcm sample: {use: "lcm:sample"}
  ldm train: {use: "ldm:train"}
  ldm sample: {use: "ldm:sample"}
  ltx-video: {use: ltx-video}
  ltx2-distilled stage1: {use: "ltx2-distilled:stage1"}
  ltx2-distilled stage2: {use: "ltx2-distilled:stage2"}
  lumina2: {use: lumina2}
  maisi train: {use: "maisi:train"}
  maisi sample: {use: "maisi:sample"}
  mochi: {use: mochi}
  pixart train: {use: "pixart:train"}
  pixart sample: {use: "pixart:sample"}
  playground-v25: {use: playground-v25}
  qwen-image: {use: qwen-image}
  qwen-image-lightning: {use: qwen-image-lightning}
  sana: {use: sana}
  sd15 train: {use: "sd15:train"}
  sd15 ddim: {use: "sd15:ddim"}
  sd15 karras: {use: "sd15:karras"}
  sd21 train: {use: "sd21:train"}
  sd21 sample: {use: "sd21:sample"}
  sd3: {use: sd3}
  sdxl train: {use: "sdxl:train"}
  sdxl sample: {use: "sdxl:sample"}
  sdxl-turbo train: {use: "sdxl-turbo:train"}
  sdxl-turbo sample: {use: "sdxl-turbo:sample"}
  svd: {use: svd}
  train-diffusers-flux: {use: train-diffusers-flux}
  train-diffusers-sd: {use: train-diffusers-sd}
  train-diffusers-sd3: {use: train-diffusers-sd3}
  train-dit: {use: train-dit}
  train-edm: {use: train-edm}
  train-edm2: {use: train-edm2}
  train-k-diffusion: {use: train-k-diffusion}
  train-kohya-flux: {use: train-kohya-flux}
  train-kohya-flux-shift: {use: train-kohya-flux-shift}
  train-lucidrains: {use: train-lucidrains}
  train-pi0: {use: train-pi0}
  train-sit: {use: train-sit}
  wan: {use: wan}
  wan-distilled: {use: wan-distilled}
  wan22: {use: wan22}
  wan22-5b: {use: wan22-5b}
  z-image-turbo: {use: z-image-turbo}
