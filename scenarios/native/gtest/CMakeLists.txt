cmake_minimum_required(VERSION 3.16)
project(renderer_tests CXX)

find_package(GTest REQUIRED)
find_package(Vulkan REQUIRED)
find_program(GPASIM gpasim REQUIRED)
include(GoogleTest)
enable_testing()

set(CMAKE_CXX_STANDARD 17)

add_executable(renderer_test renderer_test.cpp)
target_compile_options(renderer_test PRIVATE -g)
target_link_libraries(renderer_test GTest::GTest GTest::Main Vulkan::Vulkan)

set(launcher TEST_LAUNCHER)
if(CMAKE_VERSION VERSION_LESS 3.29)
  set(launcher CROSSCOMPILING_EMULATOR)
endif()
set_property(TARGET renderer_test PROPERTY ${launcher} ${GPASIM} exec --runs 10 --)
gtest_discover_tests(renderer_test DISCOVERY_TIMEOUT 120)
