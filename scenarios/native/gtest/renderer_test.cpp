// All of these pass bare. Under gpasim, the one that shares its uniforms fails.

#include <gtest/gtest.h>

#include "../renderer.h"

static void draw_frames(int slots) {
    Renderer gpu;
    for (int frame = 0; frame < 4; frame++) {
        gpu.wait_for(frame - 2);
        gpu.uniforms[frame % slots].colour = {frame / 4.0f, 0.5f, 0.2f, 1};
        gpu.draw(frame, frame % slots);
    }
    EXPECT_EQ(gpu.uniforms[3 % slots].colour[0], 0.75f);
}

TEST(Frames, HaveTheirOwnUniforms) { draw_frames(2); }

TEST(Frames, ShareTheirUniforms) { draw_frames(1); }

TEST(CheckDeathTest, ExitsOnAnError) { EXPECT_DEATH(CHECK(VK_ERROR_DEVICE_LOST), "gave -4"); }
