"""The commands that go straight to lavapipe, without "vk", by why the simulation need not know."""

_BY_REASON = {
    "they set state on which no estimate depends": """
        CmdBindDescriptorBuffersEXT CmdPushConstants CmdPushConstants2
        CmdSetAlphaToCoverageEnableEXT CmdSetAlphaToOneEnableEXT
        CmdSetAttachmentFeedbackLoopEnableEXT CmdSetBlendConstants CmdSetColorBlendAdvancedEXT
        CmdSetColorBlendEquationEXT CmdSetColorWriteEnableEXT CmdSetColorWriteMaskEXT
        CmdSetConservativeRasterizationModeEXT CmdSetCoverageModulationModeNV
        CmdSetCoverageModulationTableEnableNV CmdSetCoverageModulationTableNV
        CmdSetCoverageReductionModeNV CmdSetCoverageToColorEnableNV CmdSetCoverageToColorLocationNV
        CmdSetDepthBias CmdSetDepthBias2EXT CmdSetDepthBiasEnable CmdSetDepthBounds
        CmdSetDepthBoundsTestEnable CmdSetDepthClampEnableEXT CmdSetDepthClampRangeEXT
        CmdSetDepthClipEnableEXT CmdSetDepthClipNegativeOneToOneEXT CmdSetDepthCompareOp
        CmdSetDepthWriteEnable CmdSetDeviceMask CmdSetExtraPrimitiveOverestimationSizeEXT
        CmdSetFrontFace CmdSetLineRasterizationModeEXT CmdSetLineStipple CmdSetLineStippleEnableEXT
        CmdSetLineWidth CmdSetLogicOpEXT CmdSetLogicOpEnableEXT CmdSetPrimitiveRestartEnable
        CmdSetPrimitiveRestartIndexEXT CmdSetProvokingVertexModeEXT CmdSetRasterizationSamplesEXT
        CmdSetRasterizationStreamEXT CmdSetRayTracingPipelineStackSizeKHR
        CmdSetRenderingAttachmentLocations CmdSetRenderingInputAttachmentIndices
        CmdSetRepresentativeFragmentTestEnableNV CmdSetSampleLocationsEXT
        CmdSetSampleLocationsEnableEXT CmdSetSampleMaskEXT CmdSetShadingRateImageEnableNV
        CmdSetStencilCompareMask CmdSetStencilOp CmdSetStencilReference CmdSetStencilTestEnable
        CmdSetStencilWriteMask CmdSetTessellationDomainOriginEXT CmdSetVertexInputEXT
        CmdSetViewportSwizzleNV CmdSetViewportWScalingEnableNV
    """,
    "they stand around work that is timed by itself": """
        CmdBeginConditionalRenderingEXT CmdEndConditionalRenderingEXT CmdBeginQuery
        CmdBeginQueryIndexedEXT CmdBeginTransformFeedbackEXT CmdBindTransformFeedbackBuffersEXT
        CmdEndTransformFeedbackEXT CmdDebugMarkerBeginEXT CmdDebugMarkerEndEXT
        CmdDebugMarkerInsertEXT
    """,
    "they make an object that is not followed, or one that no batch needs": """
        CreateDescriptorPool CreatePipelineLayout CreateSampler CreateSamplerYcbcrConversion
        CreatePipelineCache DestroyPipelineCache GetPipelineCacheData MergePipelineCaches
        CreatePrivateDataSlot DestroyPrivateDataSlot
    """,
    "nothing is ever deferred": """
        CreateDeferredOperationKHR DeferredOperationJoinKHR DestroyDeferredOperationKHR
        GetDeferredOperationMaxConcurrencyKHR GetDeferredOperationResultKHR
    """,
    "they are hints, or all memory is coherent": """
        FlushMappedMemoryRanges InvalidateMappedMemoryRanges SetDeviceMemoryPriorityEXT
        SetHdrMetadataEXT TrimCommandPool
    """,
    "their answers hold for the card, whatever work has run": """
        EnumerateDeviceLayerProperties EnumerateInstanceExtensionProperties
        EnumerateInstanceLayerProperties EnumerateInstanceVersion EnumeratePhysicalDeviceGroups
        EnumeratePhysicalDevices GetAccelerationStructureBuildSizesKHR
        GetAccelerationStructureDeviceAddressKHR
        GetAccelerationStructureOpaqueCaptureDescriptorDataEXT GetBufferOpaqueCaptureAddress
        GetBufferOpaqueCaptureDescriptorDataEXT GetDescriptorEXT
        GetDescriptorSetLayoutBindingOffsetEXT GetDescriptorSetLayoutSizeEXT
        GetDescriptorSetLayoutSupport GetDeviceAccelerationStructureCompatibilityKHR
        GetDeviceGroupPeerMemoryFeatures GetDeviceGroupPresentCapabilitiesKHR
        GetDeviceGroupSurfacePresentModesKHR GetDeviceImageSparseMemoryRequirements
        GetDeviceImageSubresourceLayout GetDeviceMemoryCommitment
        GetDeviceMemoryOpaqueCaptureAddress GetImageOpaqueCaptureDescriptorDataEXT
        GetImageSparseMemoryRequirements GetImageSparseMemoryRequirements2 GetImageSubresourceLayout
        GetImageSubresourceLayout2 GetImageViewOpaqueCaptureDescriptorDataEXT GetMemoryFdKHR
        GetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV
        GetPhysicalDeviceCooperativeMatrixPropertiesKHR GetPhysicalDeviceExternalBufferProperties
        GetPhysicalDeviceFeatures GetPhysicalDeviceFormatProperties
        GetPhysicalDeviceImageFormatProperties GetPhysicalDeviceImageFormatProperties2
        GetPhysicalDeviceMultisamplePropertiesEXT GetPhysicalDevicePresentRectanglesKHR
        GetPhysicalDeviceSparseImageFormatProperties GetPhysicalDeviceSparseImageFormatProperties2
        GetPhysicalDeviceToolProperties GetRayTracingCaptureReplayShaderGroupHandlesKHR
        GetRayTracingShaderGroupHandlesKHR GetRayTracingShaderGroupStackSizeKHR
        GetRenderAreaGranularity GetRenderingAreaGranularity
        GetSamplerOpaqueCaptureDescriptorDataEXT GetSwapchainImagesKHR
    """,
}
HARMLESS = frozenset(f"vk{name}" for names in _BY_REASON.values() for name in names.split())
