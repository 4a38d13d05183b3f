# The model test is the soak's traffic at a size for every run. scripts/soak runs the soak itself.
add_test(NAME integration_model
         COMMAND ${NODE} ${PROJECT_SOURCE_DIR}/tests/integration/model/model.test.mjs)
set_tests_properties(integration_model PROPERTIES LABELS integration TIMEOUT 600
                     ENVIRONMENT EXEC_SERVER_BUILD_DIR=${PROJECT_BINARY_DIR})
