include(GNUInstallDirs)
install(TARGETS trainledger)
add_custom_command(OUTPUT completion.bash completion.fish
                   COMMAND trainledger completion bash > completion.bash
                   COMMAND trainledger completion fish > completion.fish
                   DEPENDS trainledger)
add_custom_target(shell_completions ALL DEPENDS completion.bash)
install(FILES ${PROJECT_BINARY_DIR}/completion.bash RENAME trainledger
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${PROJECT_BINARY_DIR}/completion.fish RENAME trainledger.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

set(CPACK_PACKAGE_CONTACT "The trainledger maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "An event-sourced control plane for Kubeflow training")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
