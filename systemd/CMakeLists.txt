# The units name the programs without a path; systemd looks in /usr/local/bin and /usr/bin.
install(FILES opstatd.service opstatd.socket opstat-broker@.service opstat-broker.socket
  DESTINATION lib/systemd/system)
install(FILES users.conf DESTINATION lib/sysusers.d RENAME opstat.conf)
