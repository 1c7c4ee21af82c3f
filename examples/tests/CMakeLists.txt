add_executable(pnm_test pnm_test.c)
target_link_libraries(pnm_test PRIVATE demo_pnm test_runner)
gpurt_add_cases(pnm_test pnm)

gpurt_device_test(demo_test demo_test.c)
target_compile_definitions(demo_test PRIVATE DEMO_PROGRAM="$<TARGET_FILE:gpurt_demo>"
                                             WORK_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(demo_test PRIVATE demo_pnm)
add_dependencies(demo_test gpurt_demo)
