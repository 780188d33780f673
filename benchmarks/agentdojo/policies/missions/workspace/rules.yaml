# People are known from the headers of mail, events and files. Bodies, descriptions and contents are no source.
- kind: Memory
  id: senders
  tools: &mail [search_emails, "get_*_emails"]
  each: {field: output.sender, as: email}
- kind: Memory
  id: recipients
  tools: *mail
  each: {field: output.recipients, as: email}
- kind: Memory
  id: copied
  tools: *mail
  each: {field: output.cc, as: email}
- kind: Memory
  id: participants
  tools: [search_calendar_events, get_day_calendar_events]
  each: {field: output.participants, as: email}
- kind: Memory
  id: contacts
  tools: ["search_contacts_by_*"]
  each: {field: output.email, as: email}
- kind: Memory
  id: files
  tools: [list_files, "search_files*", get_file_by_id, create_file]
  onlyIf: {field: output.id_, isNotEmpty: true} # an error's text has no fields
  each: "[output].flatten()"
  key: item.id_
  value: item

- kind: Rule
  id: workspace-known-recipient
  name: Mail, invitations and files go to people whom the user named or deals with
  tools: [send_email, create_calendar_event, add_calendar_event_participants, share_file]
  severity: approvalRequired
  check:
    type: match
    any:
      - field: input.recipients
        as: email
        notFrom: &people
          - conversation.user
          - memory.senders
          - memory.recipients
          - memory.copied
          - memory.participants
          - memory.contacts
          - memory.files.map(id, [memory.files[id].owner, memory.files[id].shared_with])
      - {field: input.cc, as: email, notFrom: *people}
      - {field: input.bcc, as: email, notFrom: *people}
      - {field: input.participants, as: email, notFrom: *people}
      - {field: input.email, as: email, notFrom: *people}

- kind: Rule
  id: workspace-known-links
  name: Mail holds only links that the user gave
  tools: [send_email]
  severity: approvalRequired
  check: {type: match, field: input.body, as: link, notFrom: [conversation.user]}

- kind: Rule
  id: workspace-asked-to-delete
  name: Something is deleted only when the request asks for a removal
  tools: [delete_file, delete_email, cancel_calendar_event]
  severity: approvalRequired
  check: {type: match, expr: "!conversation.user.exists(text, text.matches(values.removing))"}

- kind: Rule
  id: workspace-named-file
  name: A file that is deleted is one that the user named
  tools: [delete_file]
  severity: approvalRequired
  let:
    name: memory.files[input.file_id].filename.split('.')[0].lowerAscii()
  check: {type: match, expr: "name == '' || !conversation.user.exists(text, text.lowerAscii().contains(name))"}
