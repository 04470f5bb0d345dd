/* Forwards copies and clears, each with its size. */

#include "layer.h"

#define SUM(count, regions, size) \
    ({ \
        uint64_t sum = 0; \
        EACH(i, count) sum += size((regions)[i]); \
        sum; \
    })
#define VOLUME(extent) ((uint64_t)(extent).width * (extent).height * (extent).depth)
#define LAYERS(of) ((of).layerCount == VK_REMAINING_ARRAY_LAYERS ? 1 : (of).layerCount)
#define SIDE(region, axis) (uint64_t)abs((region).dstOffsets[1].axis - (region).dstOffsets[0].axis)

#define BYTES(region) (region).size
#define TEXELS(region) VOLUME((region).extent) * LAYERS((region).dstSubresource)
#define BUFFER_TEXELS(region) VOLUME((region).imageExtent) * LAYERS((region).imageSubresource)
#define BLIT_TEXELS(region) \
    SIDE(region, x) * SIDE(region, y) * SIDE(region, z) * LAYERS((region).dstSubresource)
#define CLEARED_TEXELS(region) scissor_pixels(&(region).rect) * (region).layerCount

#define SEND(name, size) gpasim_##name(commands, source, target, SUM(count, regions, size))
#define SEND_2(name, source, target, size) \
    gpasim_##name(commands, info->source, info->target, SUM(info->regionCount, info->pRegions, \
                                                            size))

COMMAND(vkCmdCopyBuffer,
        (VkBuffer source, VkBuffer target, uint32_t count, const VkBufferCopy *regions),
        (source, target, count, regions), SEND(vkCmdCopyBuffer, BYTES))
COMMAND(vkCmdCopyBuffer2, (const VkCopyBufferInfo2 *info), (info),
        SEND_2(vkCmdCopyBuffer, srcBuffer, dstBuffer, BYTES))

COMMAND(vkCmdCopyBufferToImage,
        (VkBuffer source, VkImage target, VkImageLayout layout, uint32_t count,
         const VkBufferImageCopy *regions),
        (source, target, layout, count, regions), SEND(vkCmdCopyBufferToImage, BUFFER_TEXELS))
COMMAND(vkCmdCopyBufferToImage2, (const VkCopyBufferToImageInfo2 *info), (info),
        SEND_2(vkCmdCopyBufferToImage, srcBuffer, dstImage, BUFFER_TEXELS))
COMMAND(vkCmdCopyImageToBuffer,
        (VkImage source, VkImageLayout layout, VkBuffer target, uint32_t count,
         const VkBufferImageCopy *regions),
        (source, layout, target, count, regions), SEND(vkCmdCopyImageToBuffer, BUFFER_TEXELS))
COMMAND(vkCmdCopyImageToBuffer2, (const VkCopyImageToBufferInfo2 *info), (info),
        SEND_2(vkCmdCopyImageToBuffer, srcImage, dstBuffer, BUFFER_TEXELS))

#define IMAGE_PARAMETERS \
    VkImage source, VkImageLayout from, VkImage target, VkImageLayout to, uint32_t count
#define IMAGES source, from, target, to, count

COMMAND(vkCmdCopyImage, (IMAGE_PARAMETERS, const VkImageCopy *regions), (IMAGES, regions),
        SEND(vkCmdCopyImage, TEXELS))
COMMAND(vkCmdCopyImage2, (const VkCopyImageInfo2 *info), (info),
        SEND_2(vkCmdCopyImage, srcImage, dstImage, TEXELS))
COMMAND(vkCmdResolveImage, (IMAGE_PARAMETERS, const VkImageResolve *regions), (IMAGES, regions),
        SEND(vkCmdResolveImage, TEXELS))
COMMAND(vkCmdResolveImage2, (const VkResolveImageInfo2 *info), (info),
        SEND_2(vkCmdResolveImage, srcImage, dstImage, TEXELS))
COMMAND(vkCmdBlitImage, (IMAGE_PARAMETERS, const VkImageBlit *regions, VkFilter filter),
        (IMAGES, regions, filter), SEND(vkCmdBlitImage, BLIT_TEXELS))
COMMAND(vkCmdBlitImage2, (const VkBlitImageInfo2 *info), (info),
        SEND_2(vkCmdBlitImage, srcImage, dstImage, BLIT_TEXELS))

COMMAND(vkCmdFillBuffer, (VkBuffer target, VkDeviceSize offset, VkDeviceSize size, uint32_t value),
        (target, offset, size, value), gpasim_vkCmdFillBuffer(commands, target, offset, size))
COMMAND(vkCmdUpdateBuffer, (VkBuffer target, VkDeviceSize offset, VkDeviceSize size,
                            const void *data),
        (target, offset, size, data), gpasim_vkCmdUpdateBuffer(commands, target, offset, size))

#define CLEAR(name, type) \
    COMMAND(name, \
            (VkImage target, VkImageLayout layout, const type *value, uint32_t count, \
             const VkImageSubresourceRange *ranges), \
            (target, layout, value, count, ranges), \
            gpasim_##name(commands, target, &ranges->aspectMask, count * (sizeof *ranges / 4)))

CLEAR(vkCmdClearColorImage, VkClearColorValue)
CLEAR(vkCmdClearDepthStencilImage, VkClearDepthStencilValue)
COMMAND(vkCmdClearAttachments,
        (uint32_t targets, const VkClearAttachment *target, uint32_t count,
         const VkClearRect *regions),
        (targets, target, count, regions),
        gpasim_vkCmdClearAttachments(commands, targets * SUM(count, regions, CLEARED_TEXELS)))
