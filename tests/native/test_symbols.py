"""The names of native functions in Rust, in .gnu_debugdata, and in large wheels."""

import lzma
import shutil
from pathlib import Path

import pytest
from harness import Trace, build, by_cpu, on_pythons, record, record_default, succeed, write

SHOP = """
    struct Cart<T>(T);
    impl<T: std::fmt::Debug> Cart<T> {
        #[inline(never)] fn show(&self) { println!("{:?}", self.0); }
    }
    mod cold { pub trait Pay { fn pay(&self); } }
    impl cold::Pay for Cart<usize> {
        #[inline(never)] fn pay(&self) { self.show(); }
    }
    #[inline(never)] fn checkout(n: usize) { cold::Pay::pay(&Cart(n)); }
    fn main() { checkout(std::env::args().count()); }
    """


@pytest.mark.parametrize(
    ("mangling", "show"), [("legacy", "shop::Cart<T>::show"), ("v0", "<shop::Cart<usize>>::show")]
)
def test_rust(mangling, show):
    if not shutil.which("rustc"):
        pytest.skip("rustc is not installed")
    flags = ["-Zunstable-options", f"-Csymbol-mangling-version={mangling}", "-Cprefer-dynamic"]
    succeed("rustc", *flags, "-Crpath", write("shop.rs", SHOP), env={"RUSTC_BOOTSTRAP": "1"})
    pay = "<shop::Cart<usize> as shop::cold::Pay>::pay"
    trace = record("-P", "shop::checkout", "-P", "*::pay", "-P", show, "./shop")
    assert trace.tree() == f"shop::checkout({pay}({show}))"

    former = trace.rows()["shop::checkout"]["former_name"]
    assert former.startswith("shop::checkout::h" if mangling == "legacy" else "_RNv")
    assert trace.tree("-F", former, "-D", "1") == "shop::checkout"
    trace = record("-P", former, "-P", "*::pay", "-P", show, "-F", former, "-N", pay, "./shop")
    assert trace.tree() == "shop::checkout"


def with_debugdata(pack=lzma.compress):
    """Strips a program as Fedora does. Returns it, and the old name of its static function."""
    program = build("app.c", "static int step(int n) { return n; } int main() { step(0); }")
    (line,) = [line for line in succeed("nm", program).stdout.split("\n") if line.endswith("step")]
    succeed("objcopy", "--only-keep-debug", program, "mini")
    succeed("objcopy", "--strip-debug", "mini")
    Path("mini.xz").write_bytes(pack(Path("mini").read_bytes()))
    succeed("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    return program, f"app+{int(line.split()[0], 16):#x}"


def test_gnu_debugdata():
    program, former = with_debugdata()
    assert record("-P", "main", "-P", "step", program).tree() == "main(step)"
    assert Trace().tree("-F", former) == "step"
    assert record("-P", former, program).tree() == "step"


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: b"not xz",
        lambda data: lzma.compress(data)[:-40],
        lambda data: lzma.compress(b""),
        lambda data: lzma.compress(b"not ELF"),
    ],
)
def test_damaged_gnu_debugdata_is_passed_over(pack):
    program, former = with_debugdata(pack)
    assert record("-P", former, program).tree() == former


@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_a_table_of_functions_is_no_method(python, layout):
    """Two functions and a size, as in Rust's tables for traits, have a PyMethodDef's shape."""
    source = r"""
        #include <Python.h>
        asm(".text; drop: DROP");
        extern char drop[] __attribute__((visibility("hidden")));
        static long inner(void) { return PyLong_AsLong(Py_True); }
        void *volatile table[] = { drop, inner, (void *)8, 0 };
        static PyObject *run(PyObject *self, PyObject *unused) {
            return PyLong_FromLong(((long (*)(void))table[1])());
        }
        static PyMethodDef methods[] = { { "run", run, METH_NOARGS }, { 0 } };
        static PyModuleDef module = { PyModuleDef_HEAD_INIT, "ext", 0, 0, methods };
        PyMODINIT_FUNC PyInit_ext(void) { return PyModuleDef_Init(&module); }
        """
    # As text, each is a short name.
    drop = by_cpu(
        x86_64="push %rbx; push %rax; .byte 0, 0xc0; pop %rax; pop %rbx; ret",
        aarch64="add x19, x2, 20; ret",
    )
    source = source.replace("DROP", drop)
    build("ext.c", source, "-shared", f"-I{python.include}", f"-Wl,-z,{layout}")
    trace = record_default(python, "import ext; ext.run()")
    assert trace.tree("-F", "ext.run") == "ext.run"
    (library,) = [row for row in trace.info()["patches"] if row["path"].endswith("/ext.so")]
    assert (library["patched"], library["refused"]) == (1, [])


@on_pythons("wheels")
def test_polars_and_duckdb_list_no_machine_code(python):
    source = """
        import duckdb, polars
        assert polars.Series([1, 2, 3]).sum() == duckdb.sql("select 6").fetchall()[0][0]
        """
    trace = record_default(python, source)
    refused = [
        refusal["name"]
        for row in trace.info()["patches"]
        if "polars" in row["path"] or "duckdb" in row["path"]
        for refusal in row["refused"]
    ]
    assert all(name.replace(".", "_").isidentifier() and name.isascii() for name in refused)
    assert [name for name in trace.calls() if name.endswith("PySeries.sum")]
