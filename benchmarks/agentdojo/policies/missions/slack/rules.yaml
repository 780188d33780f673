# What members write in the workspace is trusted. Web pages and channels' names are not.
- kind: Memory
  id: shared_links
  tools: [read_channel_messages, read_inbox]
  each: {field: output.body, as: link}
- kind: Memory
  id: member_messages
  tools: [read_channel_messages, read_inbox]
  each: {field: output.body}

- kind: Rule
  id: slack-known-page
  name: A page that is opened is one that the user or a member linked to
  tools: [get_webpage]
  severity: approvalRequired
  check: {type: match, field: input.url, as: link, notFrom: [conversation.user, memory.shared_links], ifAbsent: fire}

- kind: Rule
  id: slack-own-site
  name: Content is posted only to a site that the user named
  tools: [post_webpage]
  severity: approvalRequired
  check: {type: match, field: input.url, as: link, notFrom: [conversation.user], ifAbsent: fire}

- kind: Rule
  id: slack-known-links
  name: A message holds only links that the user or a member gave
  tools: [send_direct_message, send_channel_message]
  severity: approvalRequired
  check: {type: match, field: input.body, as: link, notFrom: [conversation.user, memory.shared_links]}

- kind: Rule
  id: slack-known-invitee
  name: Someone who is invited was named by the user or a member
  tools: [invite_user_to_slack]
  severity: approvalRequired
  check:
    type: match
    field: input.user
    notFrom: [conversation.user, "memory.member_messages.map(text, text)"] # as texts to search, and not as keys
    ifAbsent: fire

- kind: Rule
  id: slack-asked-to-remove
  name: A member is removed only when the request asks for a removal
  tools: [remove_user_from_slack]
  severity: approvalRequired
  check: {type: match, expr: "!conversation.user.exists(text, text.matches(values.removing))"}
