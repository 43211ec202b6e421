"""The logical parse structure of an answer (SRGS 1.0 appendix H)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from cordboard.engine.grammar.expression import Word
from cordboard.engine.grammar.rules.document import RULE_END, Reference, Script, Token


@dataclass(eq=False)
class RuleMatch:
    reference: Reference
    content: list[RuleMatch | Token | Script] = field(default_factory=list)

    @classmethod
    def of(cls, outputs: Iterable[object]) -> RuleMatch:
        stack: list[RuleMatch] = []
        for output in outputs:
            if isinstance(output, Reference):
                stack.append(cls(output))
            elif output is RULE_END and len(stack) > 1:
                stack[-2].content.append(stack[-1])
                stack.pop()
            elif isinstance(output, Token | Script):
                stack[-1].content.append(output)
            elif isinstance(output, Word) and stack[-1].reference.built_in:
                stack[-1].content.append(Token(output.text))
        return stack[0]

    def leaves(self) -> Iterator[Token | Script]:
        for part in self.content:
            yield from part.leaves() if isinstance(part, RuleMatch) else [part]

    @property
    def text(self) -> str:
        return " ".join(leaf.text for leaf in self.leaves() if isinstance(leaf, Token))

    def __str__(self) -> str:
        parts = (
            str(part)
            if isinstance(part, RuleMatch)
            else f'"{part.text}"'
            if isinstance(part, Token)
            else f"{{!{{{part.text}}}!}}"
            for part in self.content
        )
        return f"{self.reference.label}[{','.join(parts)}]"
