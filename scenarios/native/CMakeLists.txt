cmake_minimum_required(VERSION 3.16)
project(engine CXX)

find_package(Threads REQUIRED)
find_package(Vulkan REQUIRED)
find_program(GPASIM gpasim REQUIRED)
enable_testing()

set(CMAKE_CXX_STANDARD 17)

foreach(name engine engine_fixed renderer renderer_fixed)
  string(REPLACE _fixed "" source ${name})
  add_executable(${name} ${source}.cpp)
  target_compile_options(${name} PRIVATE -g)
  target_link_libraries(${name} Threads::Threads Vulkan::Vulkan ${CMAKE_DL_LIBS})
  add_test(NAME ${name} COMMAND ${GPASIM} exec -- $<TARGET_FILE:${name}>)
  add_test(NAME ${name}_search
           COMMAND ${GPASIM} exec --runs 60 -- $<TARGET_FILE:${name}>)
endforeach()

target_compile_definitions(engine_fixed PRIVATE FIXED)
target_compile_definitions(renderer_fixed PRIVATE FIXED)
set_tests_properties(engine_search renderer_search PROPERTIES WILL_FAIL TRUE)  # each has a race
