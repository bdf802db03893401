"""A way through numba's compiler for helpers. It uses private names, so numba's version is bounded.

Left alone, numba optimises and assembles each function with all that it calls, and so the innermost many times over.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NopythonTypeInference

_NEEDLESS = {"inline_closure_likes", "nopython_rewrites"}  # For closures and array expressions, which helpers lack


class HelperCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _Unbuilt(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.targetctx = context = self.state.targetctx.subtarget()
        context.get_executable = lambda *_: object()  # Python never calls it, but callers find its code by this.
        [manager] = super().define_pipelines()
        needed = [(step, text) for step, text in manager.passes if step.name() not in _NEEDLESS]
        manager.passes = [(_Typing if step is NopythonTypeInference else step, text) for step, text in needed]
        manager.finalize()
        return [manager]


class _Unbuilt(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into kernels, and built there."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """Only now, when a kernel asks, is all that it calls linked in."""
        whole, reached = self._final_module.clone(), [self]
        for library in reached:
            if isinstance(library, _Unbuilt):
                reached += [each for each in dict.fromkeys(library._linking_libraries) if each not in reached]
        for library in sorted(reached[1:], key=lambda each: not isinstance(each, _Unbuilt)):
            module = library._final_module if isinstance(library, _Unbuilt) else library._get_module_for_linking()
            whole.link_in(module, preserve=True)
        for function in whole.functions:
            if not function.is_declaration and function.linkage == Linkage.external:
                function.linkage = Linkage.linkonce_odr  # So that it can be linked twice, and dropped once inlined
        return whole


class _Typing(NopythonTypeInference):  # type: ignore[misc]
    """Lets a helper without reference counts return an array. Ours only return views of memory that Python holds."""

    _name = "regretd_typing"

    def run_pass(self, state: Any) -> Any:
        own = state.targetctx
        state.targetctx = own.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = own


register_pass(mutates_CFG=True, analysis_only=False)(_Typing)
