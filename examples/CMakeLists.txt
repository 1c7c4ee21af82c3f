add_library(demo_pnm STATIC pnm.c)
target_include_directories(demo_pnm PUBLIC .)

add_executable(gpurt_demo demo.c files.c reference.c)
gpurt_embed(gpurt_demo filters_source filters.cu)
gpurt_embed(gpurt_demo posterize_source posterize.cu)
target_link_libraries(gpurt_demo PRIVATE gpurt::gpurt demo_pnm)

if(GPURT_BUILD_TESTS)
  add_subdirectory(tests)
endif()
