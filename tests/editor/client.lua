-- Drives `tilec lsp` through Neovim's own client. TILEC_COMMAND is the command.

local M = {examples = debug.getinfo(1, 'S').source:match('@(.*/)') .. '../../docs/examples/'}

local answers = {}
local client = vim.lsp.start_client({
  cmd = {os.getenv('TILEC_COMMAND'), 'lsp', '--target', 'cuda:sm_90a'},
  flags = {debounce_text_changes = 0},
  handlers = {['textDocument/publishDiagnostics'] = function(_, result) answers[result.uri] = result.diagnostics end},
})

--- The diagnostics that follow what `act` does.
function M.after(act)
  answers = {}
  act()
  assert(vim.wait(60000, function() return answers[vim.uri_from_bufnr(0)] ~= nil end, 1), 'the server is silent')
  return answers[vim.uri_from_bufnr(0)]
end

--- Opens a copy of an example that is never saved.
function M.open(example, name)
  vim.cmd('enew!')
  vim.api.nvim_buf_set_name(0, name)
  vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.fn.readfile(M.examples .. example))
  return M.after(function() vim.lsp.buf_attach_client(0, client) end)
end

function M.configure(settings)
  return M.after(function() vim.lsp.buf_notify(0, 'workspace/didChangeConfiguration', {settings = {tilec = settings}}) end)
end

--- The first place of a text: its line, and its column in bytes and in the protocol's units.
function M.find(text)
  for number, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local start = line:find(text, 1, true)
    if start then return number - 1, start - 1, select(2, vim.str_utfindex(line, start - 1)) end
  end
  error('no ' .. text)
end

function M.replace(old, new)
  local line, byte = M.find(old)
  return M.after(function() vim.api.nvim_buf_set_text(0, line, byte, line, byte + #old, {new}) end)
end

function M.hover(text)
  local line, _, character = M.find(text)
  local place = {textDocument = {uri = vim.uri_from_bufnr(0)}, position = {line = line, character = character}}
  local result = vim.lsp.get_client_by_id(client).request_sync('textDocument/hover', place, 60000, 0).result
  return result and result.contents.value or ''
end

function M.run(work)
  local succeeded, failure = xpcall(work, debug.traceback)
  if not succeeded then io.stderr:write(failure, '\n') end
  vim.cmd(succeeded and 'qall!' or 'cquit')
end

return M
