"""Vulkan and DX12, as two implementations of one `Driver`."""
