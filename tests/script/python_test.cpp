#include "tests/common/scratch_folder.h"
#include "tests/script/script_fixture.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// The repr of a Python expression, which leaves the evaluator in the message of an assertion.
std::string value_of(const std::string& expression, const std::string& before = "") {
  const std::string report =
      refusal(before + "\ndef kernel():\n  answer = '' + repr(" + expression + ")\n  assert not answer, answer\n",
              {.kernel = "kernel"});
  const std::string_view lead = "assertion failed: ";
  const size_t start = report.find(lead);
  return start == std::string::npos ? report
                                    : report.substr(start + lead.size(), report.find('\n') - start - lead.size());
}

TEST(Python, ExpressionsHavePythonsValues) {
  const std::pair<const char*, const char*> cases[] = {
      {"(-7 // 2, -7 % 2, 7 % -2, 7 / 2, -7.5 // 2, 2 ** -1, -2 ** 2)", "(-4, 1, -1, 3.5, -4.0, 0.5, -4)"},
      {"(1 << 100) >> 98 | 0x10 ^ 0b11 & 0o7", "23"},
      {"(round(2.5), round(3.5), int(-2.7), int('42'), float('-inf'), (255).bit_length())", "(2, 4, -2, 42, -inf, 8)"},
      {"(1 < 2 < 2, 0 or 'x', 1 and [], not (), 3 in (1, 3), None is None)", "(False, 'x', [], True, True, True)"},
      {"[i * j for i in range(3) for j in (1, 2) if i != 1][::-1]", "[4, 2, 0, 0]"},
      {"{**{'a': 1}, **{k: v for k, v in zip('bc', [2, 3])}, 'a': 4}", "{'a': 4, 'b': 2, 'c': 3}"},
      {"sorted([(2, 'a'), (1, 'b'), (2, 'c')], key=lambda p: p[0], reverse=True)", "[(2, 'a'), (2, 'c'), (1, 'b')]"},
      {"f'{3.14159:.{1 + 1}f} {\"x\"!r} {{}} {7:03d} {f'{1 + 1=}'}'", "\"3.14 'x' {} 007 1 + 1=2\""},
      {"('%d-%s' % (1, 'a'), '{}{n}'.format(1, n=2), ','.join('a b'.split()))", "('1-a', '12', 'a,b')"},
      {"(max([], default=1), min(3, 2), sum(x for x in range(4)), divmod(7, 2), [0] * 2 + [1])",
       "(1, 2, 6, (3, 1), [0, 0, 1])"},
  };
  for (const auto& [expression, expected] : cases) EXPECT_EQ(value_of(expression), expected) << expression;
}

TEST(Python, DtypesActAsTheirNames) {
  EXPECT_EQ(value_of("(T.float16 == 'float16', {'half': 1}[torch.float16], T.int8.bits, T.dtype('long') in [T.int64])",
                     std::string(kImports) + "import torch"),
            "(True, 1, 8, True)");
}

TEST(Python, FunctionsClassesAndExceptions) {
  const char* program = R"(
import enum, functools
from dataclasses import dataclass, field
@dataclass(frozen=True)
class Config:
    rows: int
    tags: list = field(default_factory=list)
    @property
    def twice(self): return 2 * self.rows
class Base:
    def __init__(self, n): self.n = n
class Derived(Base):
    def __init__(self): super().__init__(5)
class Mode(enum.IntEnum):
    A = enum.auto()
    B = enum.auto()
@functools.lru_cache(maxsize=None)
def counter(first, *rest, step=1, **more):
    def bump():
        nonlocal first
        first += step
    bump()
    head, *tail = rest
    return first, head, tail, more
def guarded(key):
    try:
        return {'a': 1}[key]
    except IndexError:
        return 'index'
    except KeyError:
        match key:
            case 'b' | 'c': return 'near'
            case _: return 'far'
)";
  EXPECT_EQ(value_of("(Config(3).twice, Config(rows=1), Derived().n, Mode.B + 1)", program),
            "(6, Config(rows=1, tags=[]), 5, 3)");
  EXPECT_EQ(value_of("counter(1, 2, 3, step=2, z=0)", program), "(3, 2, [3], {'z': 0})");
  EXPECT_EQ(value_of("[guarded(k) for k in 'acd']", program), "[1, 'near', 'far']");
}

TEST(Python, ModuleStatementsRunInTheirOrder) {
  const char* program = R"(
import torch, no_such_package
N = 1
EARLY = N + 1
def late(): return N
TABLE = {'a': 1}
BEFORE = TABLE['a']
def configure(): TABLE['a'] = 3
configure()
data = torch.randn(4).cuda()
N = 10
if __name__ == '__main__':
    N = 99
    while True: pass
)";
  EXPECT_EQ(value_of("(EARLY, late(), BEFORE, TABLE)", program), "(2, 10, 1, {'a': 3})");
  EXPECT_THAT(value_of("no_such_package.x", program), HasSubstr("cannot find the module 'no_such_package'"));
  EXPECT_THAT(value_of("1", "BROKEN = 1 // 0"), AllOf(HasSubstr("k.py:1:"), HasSubstr("division by zero")));
}

TEST(Python, TheRealEnvironmentIsRead) {
  ASSERT_EQ(setenv("TILEC_TEST_BLOCK", "64", 1), 0);
  EXPECT_EQ(value_of("(os.environ['TILEC_TEST_BLOCK'], os.getenv('TILEC_TEST_OWN'), os.getenv('TILEC_TEST_NONE'))",
                     "import os\nos.environ['TILEC_TEST_OWN'] = 'x'"),
            "('64', 'x', None)");
  EXPECT_EQ(getenv("TILEC_TEST_OWN"), nullptr);
}

TEST(Python, TheFilesOwnWarningsArePassedOn) {
  EXPECT_THAT(load_source(kernel_file("pass", "import warnings\nwarnings.warn('slow tiles')"), {}, "k.py").warnings,
              ElementsAre(HasSubstr("k.py:4:1: warning: slow tiles")));
}

TEST(Poison, AUseNamesTheCauseTheStatementAndItself) {
  EXPECT_THAT(value_of("heap[0]", "import heapq\nheap = [5]\nheapq.heappush(heap, 1)"),
              AllOf(HasSubstr("k.py:1:1: error: cannot find the module 'heapq'"), HasSubstr("k.py:3:1: note"),
                    HasSubstr("k.py:5:")));
}

TEST(Poison, ReachesWhatUnseenCodeCouldChange) {
  const char* programs[] = {
      "x = [1]\nalias = {'k': x}\nother.change(alias)",
      "x = 1\nif other.flag:\n  x = 2",
      "x = [1]\ny = [x][other.index]\ny.append(2)",
      "x = [1]\ndef change(): x.append(2)\nother.register(change)",
      "def change():\n  global x\n  x = 2\nhook = other.wrap(change)\nx = 1\nhook()",
      "x = [1]\n@torch.no_grad()\ndef change(items): items.append(2)\nchange(x)",
      "x = [1]\nnumpy.random.shuffle(x)",
      "x = 1\nglobals()['x'] = 2",
      "x = 1\nfrom other import *",
      "try:\n  import other\n  x = 1\nexcept ImportError:\n  x = 2",
      "try:\n  x = other.parse('1')\nexcept ValueError:\n  x = 2",
      "@other.decorate\ndef f(): return 1\nx = f()",
      "assert other.is_ready()\nx = 1",
      "x = 1\nassert other.is_fine(x)",
      "x = 1\nwith other.context():\n  other.may_raise()\n  x = 2",
  };
  for (const std::string program : programs)
    EXPECT_THAT(value_of("x", "import other, torch, numpy\n" + program), HasSubstr("error: ")) << program;
}

TEST(Poison, SparesWhatHostCodeOnlyReads) {
  const char* program = R"(
import pytest, torch, logging
CONFIGS = {'small': {'block': 32}, 'large': {'block': 128}}
SHAPE = [4, 8]
def block_of(name):
    config = CONFIGS[name]
    return config['block'] * len(SHAPE)
@pytest.mark.parametrize('name', ['small'])
def test(name):
    assert torch.zeros(block_of(name), *SHAPE).sum() == 0
class Layer(torch.nn.Module):
    def forward(self, x): return x[:block_of('large')]
data = torch.randn(SHAPE)
logging.getLogger(__name__).info('%s', CONFIGS)
if data.sum() > 0:
    print(max(SHAPE), [c['block'] for c in CONFIGS.values()])
)";
  EXPECT_EQ(value_of("(block_of('small'), SHAPE)", program), "(64, [4, 8])");
}

TEST(Poison, AnAssertionThatIsNotEvaluatedStopsAFactory) {
  EXPECT_THAT(value_of("f(3)", "import other\ndef f(n):\n  assert other.is_even(n)\n  return n"),
              HasSubstr("k.py:3:3: note: an assertion that cannot be evaluated does not count as passed"));
  EXPECT_THAT(value_of("f()", std::string(kImports) + "def f():\n  assert T.dynamic('n') % 2 == 0"),
              HasSubstr("move it into the kernel"));
}

TEST(Poison, AHeavyStatementThatIsNotNeededIsSkipped) { EXPECT_EQ(value_of("x", "x = 1\nwhile x: pass"), "1"); }

TEST(Python, ImportsFollowPackagesAndIncludeFolders) {
  const ScratchFolder folder;
  folder.write("my pkg/pkg/__init__.py", "import torch\nfrom .unused import *\nraise RuntimeError\n");
  folder.write("my pkg/pkg/sizes.py", "from extra import BASE\nA = BASE + 1\n");
  folder.write("my pkg/pkg/ops/__init__.py", "");
  folder.write("my pkg/pkg/ops/sibling.py", "B = 20\n");
  folder.write("include/extra.py", "BASE = 100\n");
  const std::string path = folder.write("my pkg/pkg/ops/k.py",
                                        kernel_file("Out[0] = sizes.A + B + pkg.sizes.A",
                                                    "from .. import sizes\nfrom .sibling import *\nimport pkg.sizes"));
  const Loaded loaded = load_file(path, {.include_dirs = {folder / "include"}});
  EXPECT_THAT(to_script(loaded.module), HasSubstr("Out[0] = 222"));
  EXPECT_THAT(loaded.files_read, ::testing::Contains(folder / "include/extra.py"));
}

TEST(Python, MachineQuestionsAreAnsweredFromTheTarget) {
  const std::string text = kernel_file(
      "Out[0] = torch.cuda.get_device_properties(0).multi_processor_count\nOut[1] = "
      "torch.cuda.get_device_capability()[0]",
      "import torch");
  EXPECT_THAT(run_file(text, 2, {.target = Target{.kind = "cuda", .arch = "sm_90a", .processors = 132}}),
              ElementsAre(132, 9));
}

TEST(Syntax, FilesAsPeopleSaveThem) {
  const std::string text =
      "\xEF\xBB\xBFimport tilelang.language as T\r\n# größe\r\n@T.prim_func\r\n"
      "def main(A: T.Tensor((64,), 'int32'), Out: T.Tensor((64,), 'int32')):\r\n"
      "\twith T.Kernel(1):\r\n\t\tgröße = A[3] + \\\r\n  1\r\n\t\tOut[0] = größe";
  EXPECT_THAT(run_file(text, 1), ElementsAre(4));
}

TEST(Syntax, HostCodeMayUseTheWholeGrammar) {
  const char* host = R"(
type Pair[K] = tuple[K, K]
async def f[K: int, *Ks](a, /, b=1, *c, d: int = 2, **e) -> None:
    async with (x as y, z): await y
    async for i in (j async for j in k if (n := j)): yield i
    try: del a[1:2, ...], b.c
    except* (A, B) as g: raise H from g
    match a, b:
        case [1, *rest] | {"k": P(x=-1j) as p, **more} if p: pass
    match = lambda *, q=1: rb'\d' b"x", f"{a!r:>{w}} {d["k"]}", 1_0.5e-3, a @ b
)";
  EXPECT_THAT(run_file(kernel_file("Out[0] = 1", host), 1), ElementsAre(1));
}

TEST(Syntax, MistakesNameTheirPlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"x = (1,\ny = 2\n", "k.py:1:5: error: '(' is never closed"},
      {"x = [1)\n", "k.py:1:7: error: ')' does not match '['"},
      {"x = 'abc\n", "k.py:1:5: error: this string is never closed"},
      {"if x\n  pass\n", "k.py:1:5: error: syntax error: expected ':'"},
      {"if x:\n    a\n  b\n", "k.py:3:3: error: this indentation matches no enclosing block"},
      {"if x:\n\ta\n        b\n", "k.py:3:9: error: indentation mixes tabs and blanks"},
      {"f(x) = 1\n", "k.py:1:1: error: syntax error: this expression cannot be assigned to"},
  };
  for (const auto& [text, report] : cases) EXPECT_THAT(refusal(text), HasSubstr(report));
}

TEST(Limits, EndlessAndHugeProgramsAreRefused) {
  EXPECT_THAT(value_of("f()", "def f():\n  try:\n    return f()\n  except Exception:\n    return f()"),
              HasSubstr("nests deeper"));
  EXPECT_THAT(value_of("f()", "def f():\n  while True: pass"), HasSubstr("steps"));
  EXPECT_THAT(value_of("x", std::string(kImports) + "x = T.dynamic('n')\nfor i in range(200): x = x + x"),
              HasSubstr("terms"));
  EXPECT_THAT(value_of("[0] * 10 ** 12"), HasSubstr("steps"));
  EXPECT_THAT(value_of("2 ** 2 ** 40"), HasSubstr("128 bits"));
  EXPECT_THAT(refusal("x = " + std::string(100000, '(')), HasSubstr("nest deeper"));
  EXPECT_THAT(refusal("x = " + std::string(100000, '-') + "1"), HasSubstr("nests too deeply"));
}

}  // namespace
}  // namespace tilec::testing
