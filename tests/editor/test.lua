local editor = dofile(debug.getinfo(1, 'S').source:match('@(.*/)') .. 'client.lua')

local function expect(text, part) assert(text:find(part, 1, true), ('no %q in %q'):format(part, text)) end

local function expect_one(diagnostics, severity, part, at)
  assert(#diagnostics == 1 and diagnostics[1].severity == severity, vim.inspect(diagnostics))
  expect(diagnostics[1].message, part)
  local line, _, character = editor.find(at)
  assert(vim.deep_equal(diagnostics[1].range.start, {line = line, character = character}), vim.inspect(diagnostics))
end

editor.run(function()
  local ERROR, WARNING, INFORMATION = 1, 2, 3
  expect_one(editor.open('matmul.py', '/no such folder/größe 100%.py'), INFORMATION, 'needs a value for M, N, K', 'T.const')
  expect(editor.hover('Pipelined'), 'T.Pipelined(')
  assert(#editor.configure({defines = {M = 4096, N = 4096, K = 4096, heads = 8, transpose_B = false}}) == 0)

  expect(editor.hover('acc, transpose_B'), "'acc' takes 128 registers")
  expect(editor.hover('copy(A['), 'cuda.tma-load')
  expect(editor.hover('copy(A['), 'T.copy(src, dst')
  assert(editor.hover('import tilelang') == '')

  expect_one(editor.replace('block_K=32', 'block_K=8'), WARNING, 'off the tensor cores', 'T.gemm')
  assert(#editor.replace('block_K=8', 'block_K=32') == 0)
  expect_one(editor.replace('T.clear(acc)', 'print("é😀"); T.clear(acx)'), ERROR, "'acx'", 'acx')
  local unclosed = editor.replace('T.clear(acx)', 'T.clear(acc')
  assert(#unclosed == 1 and unclosed[1].severity == ERROR, vim.inspect(unclosed))
  assert(#editor.replace('T.clear(acc', 'T.clear(acc)') == 0)

  -- Each kernel of a file is checked.
  assert(#editor.open('streaming.py', '/no such folder/streaming.py') == 0)
  expect_one(editor.replace('block_M=1, block_N=2048', 'block_M=2048, block_N=1'), WARNING, 'sectors', 'Sum[row')
end)
