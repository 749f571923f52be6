# 40 agents in 6 teams share one monorepo, and only the billing team reads billing/.
enabled: true
defaultProjectKey: monorepo
projects:
  monorepo:
    path: /srv/checkouts/monorepo

# An agent that no team lists gets nothing.
unlistedAgents: deny

restrictedPaths:
  billing/: [billing]

groups:
  billing:
    members: [billing-1, billing-2, billing-3, billing-4, billing-5, billing-6]
  platform:
    members: [platform-1, platform-2, platform-3, platform-4, platform-5, platform-6, platform-7, platform-8]
  web:
    members: [web-1, web-2, web-3, web-4, web-5, web-6, web-7, web-8]
  mobile:
    members: [mobile-1, mobile-2, mobile-3, mobile-4, mobile-5, mobile-6]
  data:
    members: [data-1, data-2, data-3, data-4, data-5, data-6]
  support:
    members: [support-1, support-2, support-3, support-4, support-5, support-6]
    policy:
      allowedTools: [codegraph_search, codegraph_explore, codegraph_files]
