"""Runs a small network through ncnn's Vulkan path, and prints its output."""

import ncnn
import numpy as np

LAYERS = """7767517
3 3
Input input 0 1 data 0=8 1=8 2=4
ReLU relu 1 1 data positive
Pooling pool 1 1 positive output 0=0 1=4 2=4
"""

with ncnn.Net() as net:
    net.opt.use_vulkan_compute = True
    net.set_vulkan_device(0)
    net.load_param_mem(LAYERS)
    net.load_model(ncnn.DataReaderFromEmpty())
    for step in range(3):
        values = np.arange(-100, 156, dtype=np.float32).reshape(4, 8, 8) + step
        with net.create_extractor() as extractor:
            extractor.input("data", ncnn.Mat(values).clone())
            print(np.array(extractor.extract("output")[1]).ravel().tolist())
