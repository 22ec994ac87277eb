"""Code that runs where no hook would hear of it. It is recorded all the same, or is a gap."""

import pytest
from harness import Trace, build, on_pythons, record, record_default, write, xtrace


@on_pythons("system", "3.12", "3.13", "3.14t", "3.15")
def test_finaliser_at_the_very_end_of_the_interpreter(python):
    source = """
        import os
        def say(write=os.write): write(1, b"bye")
        class Late:
            def __del__(self, say=say): say()
            def __call__(self): pass
        os.register_at_fork(before=Late())
        """
    trace = record_default(python, source)
    assert trace.result.stdout == "bye"
    assert trace.tree("-F", "*__del__", "-D", "2") == "Late.__del__(say)"


@pytest.mark.parametrize(
    "call", ["SYS_execve, *words, again, empty", "SYS_execveat, AT_FDCWD, *words, again, empty, 0"]
)
def test_exec_by_system_call_with_an_empty_environment(call):
    source = f"""
        #include <errno.h>
        #include <fcntl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        void child(void) {{}}
        void become(char **words) {{
            char *again[] = {{ *words, "child", 0 }}, *empty[] = {{ 0 }};
            syscall({call});
        }}
        int main(int count, char **words) {{
            if (count > 1) return child(), 0;
            become((char *[]){{ "./absent" }});
            if (errno == ENOENT) become(words);
            return 1;
        }}
        """
    assert record(build("app.c", source, "-pg")).calls() == {"main": 2, "become": 2, "child": 1}


def test_static_program_whose_child_is_traced(python):
    source = "#include <unistd.h>\nint main(int n, char **words) { execv(words[1], words + 1); }"
    program = build("app.c", source, "-static")
    assert xtrace("record", program, python, "-c", "def leaf(): pass\nleaf()").returncode == 0
    assert Trace().gaps() == [f"{program} is not traced, as it is statically linked"]
    assert Trace().calls()["leaf"] == 1


def test_frame_evaluator_that_is_replaced_just_before_a_sudden_exit(python):
    source = """
        #define Py_BUILD_CORE
        #include <Python.h>
        #include <internal/pycore_interp.h>
        void take(void) { PyInterpreterState_Get()->eval_frame = NULL; }
        """
    library = build("take.c", source, "-shared", f"-I{python.include}")
    script = f"""
        import ctypes, os
        def missed(): pass
        take = ctypes.PyDLL("{library}").take
        take(), missed(), os._exit(0)
        """
    assert xtrace("record", f"--python={python}", write("script.py", script)).returncode == 0
    (gap,) = Trace().gaps()
    assert "took xtrace's place as Python's frame evaluator" in gap
