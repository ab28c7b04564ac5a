find_program(TILEC_REPORT_PYTHON python3)
add_test(NAME report.browser COMMAND ${TILEC_REPORT_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/report/run.py $<TARGET_FILE:tilec_command>)
set_tests_properties(report.browser PROPERTIES SKIP_RETURN_CODE 69 TIMEOUT 300)
