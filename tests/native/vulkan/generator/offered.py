"""What the card offers of Vulkan. All else is hidden, and so is whatever a later lavapipe adds.

Before you add an extension, hook each of its commands, or declare it in ../harmless.py.
"""

from gpasim.native.vulkan.launch import OWN_EXTENSIONS

_FROM_LAVAPIPE = """
    ARM_rasterization_order_attachment_access EXT_4444_formats
    EXT_attachment_feedback_loop_dynamic_state EXT_attachment_feedback_loop_layout
    EXT_blend_operation_advanced EXT_border_color_swizzle EXT_calibrated_timestamps
    EXT_color_write_enable EXT_conditional_rendering EXT_custom_border_color EXT_debug_marker
    EXT_depth_bias_control EXT_depth_clip_control EXT_depth_clip_enable EXT_depth_range_unrestricted
    EXT_descriptor_buffer EXT_descriptor_indexing EXT_dynamic_rendering_unused_attachments
    EXT_extended_dynamic_state EXT_extended_dynamic_state2 EXT_extended_dynamic_state3
    EXT_external_memory_host EXT_fragment_shader_interlock EXT_global_priority
    EXT_global_priority_query EXT_graphics_pipeline_library EXT_hdr_metadata EXT_host_query_reset
    EXT_image_2d_view_of_3d EXT_image_robustness EXT_image_sliced_view_of_3d EXT_image_view_min_lod
    EXT_index_type_uint8 EXT_inline_uniform_block EXT_legacy_vertex_attributes
    EXT_line_rasterization EXT_load_store_op_none EXT_memory_budget EXT_memory_priority
    EXT_mesh_shader EXT_multi_draw EXT_multisampled_render_to_single_sampled
    EXT_multisampled_render_to_swapchain EXT_mutable_descriptor_type EXT_nested_command_buffer
    EXT_non_seamless_cube_map EXT_pageable_device_local_memory EXT_pipeline_creation_cache_control
    EXT_pipeline_creation_feedback EXT_pipeline_library_group_handles EXT_pipeline_protected_access
    EXT_pipeline_robustness EXT_post_depth_coverage EXT_primitive_restart_index
    EXT_primitive_topology_list_restart EXT_primitives_generated_query EXT_private_data
    EXT_provoking_vertex EXT_queue_family_foreign EXT_rasterization_order_attachment_access
    EXT_robustness2 EXT_sample_locations EXT_sampler_filter_minmax EXT_scalar_block_layout
    EXT_separate_stencil_usage EXT_shader_atomic_float EXT_shader_atomic_float2
    EXT_shader_demote_to_helper_invocation EXT_shader_image_atomic_int64 EXT_shader_object
    EXT_shader_replicated_composites EXT_shader_stencil_export EXT_shader_subgroup_ballot
    EXT_shader_subgroup_vote EXT_shader_viewport_index_layer EXT_subgroup_size_control
    EXT_swapchain_maintenance1 EXT_texel_buffer_alignment EXT_tooling_info EXT_transform_feedback
    EXT_vertex_attribute_divisor EXT_vertex_input_dynamic_state EXT_ycbcr_2plane_444_formats
    EXT_ycbcr_image_arrays EXT_zero_initialize_device_memory GOOGLE_decorate_string
    GOOGLE_hlsl_functionality1 GOOGLE_user_type KHR_16bit_storage KHR_8bit_storage
    KHR_acceleration_structure KHR_bind_memory2 KHR_buffer_device_address
    KHR_compute_shader_derivatives KHR_cooperative_matrix KHR_copy_commands2 KHR_create_renderpass2
    KHR_dedicated_allocation KHR_deferred_host_operations KHR_depth_stencil_resolve
    KHR_descriptor_update_template KHR_device_group KHR_draw_indirect_count KHR_driver_properties
    KHR_dynamic_rendering KHR_dynamic_rendering_local_read KHR_external_fence KHR_external_memory
    KHR_external_memory_fd KHR_external_semaphore KHR_format_feature_flags2
    KHR_get_memory_requirements2 KHR_global_priority KHR_image_format_list KHR_imageless_framebuffer
    KHR_incremental_present KHR_index_type_uint8 KHR_line_rasterization KHR_load_store_op_none
    KHR_maintenance1 KHR_maintenance10 KHR_maintenance11 KHR_maintenance2 KHR_maintenance3
    KHR_maintenance4 KHR_maintenance5 KHR_maintenance6 KHR_maintenance7 KHR_maintenance8
    KHR_maintenance9 KHR_map_memory2 KHR_multiview KHR_pipeline_library KHR_push_descriptor
    KHR_ray_query KHR_ray_tracing_maintenance1 KHR_ray_tracing_pipeline
    KHR_ray_tracing_position_fetch KHR_relaxed_block_layout KHR_robustness2
    KHR_sampler_mirror_clamp_to_edge KHR_sampler_ycbcr_conversion KHR_separate_depth_stencil_layouts
    KHR_shader_atomic_int64 KHR_shader_clock KHR_shader_draw_parameters KHR_shader_expect_assume
    KHR_shader_float16_int8 KHR_shader_float_controls KHR_shader_float_controls2
    KHR_shader_integer_dot_product KHR_shader_maximal_reconvergence KHR_shader_non_semantic_info
    KHR_shader_quad_control KHR_shader_relaxed_extended_instruction
    KHR_shader_subgroup_extended_types KHR_shader_subgroup_rotate KHR_shader_terminate_invocation
    KHR_shader_untyped_pointers KHR_spirv_1_4 KHR_storage_buffer_storage_class KHR_swapchain
    KHR_swapchain_maintenance1 KHR_swapchain_mutable_format KHR_synchronization2
    KHR_timeline_semaphore KHR_unified_image_layouts KHR_uniform_buffer_standard_layout
    KHR_variable_pointers KHR_vertex_attribute_divisor KHR_vulkan_memory_model
    KHR_workgroup_memory_explicit_layout KHR_zero_initialize_workgroup_memory NV_cooperative_matrix2
"""
FROM_LAVAPIPE = tuple(f"VK_{name}" for name in _FROM_LAVAPIPE.split())
"""The device extensions that the card lists if lavapipe does."""
OFFERED = (*FROM_LAVAPIPE, *OWN_EXTENSIONS)

HIDDEN_FEATURES = {
    "hostImageCopy": (
        "vkCopyMemoryToImage vkCopyImageToMemory vkCopyImageToImage vkTransitionImageLayout"
    ),
    "accelerationStructureIndirectBuild": "vkCmdBuildAccelerationStructuresIndirectKHR",
    "accelerationStructureHostCommands": (
        "vkBuildAccelerationStructuresKHR vkCopyAccelerationStructureKHR "
        "vkCopyAccelerationStructureToMemoryKHR vkCopyMemoryToAccelerationStructureKHR "
        "vkWriteAccelerationStructuresPropertiesKHR"
    ),
}
"""Optional features of the core and of offered extensions, with the commands that need them."""
