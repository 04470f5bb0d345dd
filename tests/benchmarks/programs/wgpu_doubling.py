"""Uploads, doubles and reads back a buffer through wgpu, four times."""

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) at: vec3u) { data[at.x] *= 2u; }
"""

device = wgpu.gpu.request_adapter_sync().request_device_sync()
data = device.create_buffer(size=256, usage="STORAGE|COPY_SRC|COPY_DST")
module = device.create_shader_module(code=SHADER)
pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
entries = [{"binding": 0, "resource": {"buffer": data}}]
group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
for value in range(1, 5):
    device.queue.write_buffer(data, 0, bytes([value] * 256))
    encoder = device.create_command_encoder()
    work = encoder.begin_compute_pass()
    work.set_pipeline(pipeline)
    work.set_bind_group(0, group)
    work.dispatch_workgroups(1)
    work.end()
    device.queue.submit([encoder.finish()])
    print(device.queue.read_buffer(data)[0])

# Left to the interpreter's exit, wgpu 0.33 can wait for ever for a lock of its daemon thread.
device.destroy()
