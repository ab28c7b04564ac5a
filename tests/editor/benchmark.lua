local editor = dofile(debug.getinfo(1, 'S').source:match('@(.*/)') .. 'client.lua')

editor.run(function()
  editor.open('attention.py', '/attention.py')
  assert(#editor.configure({defines = {batch = 4, heads = 16, length = 4096, dim = 128, causal = true}}) == 0)
  local times = {}
  for n = 1, 21 do
    local start = vim.loop.hrtime()
    assert(#editor.replace('stages=' .. 3 - n % 2, 'stages=' .. 2 + n % 2) == 0)
    times[n] = (vim.loop.hrtime() - start) / 1e6
  end
  table.sort(times)
  io.stdout:write(('an edit of attention is answered in %.0f ms (median of 21; at most %.0f)\n'):format(times[11], times[21]))
end)
