-- Registers or removes a device. On a ticket that has ended, only removal has an effect.
--   args:    member, and device with most_backlog, or installation_id with an optional digest
--            that its token must have
--   result:  'done', {refusal, seconds to wait}, or 'absent' if the ticket is not here
--   records: device.registered, device.removed
-- @include transact, devices

return transact(function(q)
  local t = load_ticket(args.member)
  if not t then return 'absent' end
  if args.device then
    return is_live(t) and add_device(q, t, args.device) or 'done'
  end
  drop_devices(q, t, function(device)
    return device[DEVICE.installation_id] == args.installation_id
      and (not args.digest or device[DEVICE.digest] == args.digest)
  end)
  save_ticket(t)
  return 'done'
end)
