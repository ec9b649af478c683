"""Reads a file once through, before anything is written: its columns, its questions and its rows by member."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import count, starmap
from typing import Any

import msgspec
from more_itertools import map_reduce

from engine.core import Invalid, converted, fold, listed, quoted
from engine.core.spreadsheets import EMPTY, trimmed, unguarded
from engine.imports import mapping, words
from engine.imports.cells import read_email
from engine.imports.column_formats import ColumnFormat
from engine.imports.consent_columns import ConsentColumn, suggested_field
from engine.imports.currencies import FileCurrencies
from engine.imports.left_out_rows import LeftOutRows
from engine.imports.options import EVERY_COLUMN, Options, RowProblem
from engine.imports.reading import ParsedRow, RowReader
from engine.imports.sale_lines import LINE, AmountColumn, ContinuedSales
from engine.imports.tables import Row, Table, open_table
from engine.imports.targets import CONSENT_FIELDS, KINDS, heading_key, targets_for
from engine.imports.unit_prices import TOTAL, UNIT, PriceColumn
from engine.models import Definitions

# A part's number, and its members' rows as lines of JSON.
Packed = tuple[int, list[bytearray]]

# An import's remembered mapping, and the meanings that its values of consent were given.
EarlierChoices = tuple[mapping.Mapping, dict[str, dict[str, str]]]

PART_SIZE = 1000
_unpack = msgspec.json.Decoder(Row).decode_lines
_OUTCOME_FIELDS = {"state", "attended", "no_show", "checked_in_at", "cancelled_at", "entered"}


class Plan:
    def __init__(
        self,
        kind: str,
        data: bytes,
        options: Options,
        definitions: Definitions,
        today: date,
        earlier: list[EarlierChoices],
        overlooked_currency: str | None,
    ) -> None:
        """`earlier` are the choices in this kind's last imports, newest first."""
        self.kind, self.options, self.definitions, self.today = kind, options, definitions, today
        self.targets = targets_for(kind, definitions)
        known = {heading for target in self.targets.values() for heading in target.headings}
        known |= {heading_key(column) for column in options.mapping}
        table = open_table(data, options, lambda text: bool(text) and heading_key(text) in known)
        self.columns, self.sheet_names, self.samples = table.columns, table.sheet_names, table.samples()
        self.sheet = table.name or None
        chosen = {
            self._column(column): mapping.target_named(name, kind, self.targets)
            for column, name in options.mapping.items()
        }
        # Numbered columns say nothing about which report this is.
        fitting = (
            e for e in earlier if table.has_header and {c for c in e[0] if e[0][c]} <= set(self.columns)
        )
        remembered, meanings = next(fitting, ({}, {}))
        self.mapping = mapping.complete(chosen, remembered, self.samples, self.targets)
        self._consent = self._consent_columns(
            {c: meanings[c] for c in meanings if remembered.get(c) == self.mapping.get(c)}
        )
        # A column that merely fitted no field may fit one next time.
        guessed = mapping.complete({}, {}, self.samples, self.targets)
        self.to_remember = {column: name for column, name in self.mapping.items() if name or guessed[column]}
        self.faults = mapping.faults_of(self.mapping, kind, self.targets)
        self.state = self._default_state()
        self._formats = {
            index: ColumnFormat(column, name, self.targets[name])
            for index, (column, name) in enumerate(self.mapping.items())
            if name and ColumnFormat.suits(self.targets[name])
        }
        self._by_id: dict[str, bytearray] = defaultdict(bytearray)
        self._others: dict[int, bytearray] = defaultdict(bytearray)
        self.by_email: dict[str, bytearray] = defaultdict(bytearray)
        self._left_out = LeftOutRows(kind, self.mapping)
        has_amounts = "total" in self.mapping.values()
        own = definitions.studio.currency
        self._currencies = FileCurrencies(self.mapping, own, overlooked_currency) if has_amounts else None
        self.first_rows: list[Row] = []
        self.row_count = 0
        if not self.faults:
            self._gather(table)
        notes = (*table.notes, *((None, warning) for warning in self._warnings()))
        self.notes = [RowProblem(row, reason, []) for row, reason in notes]
        answered = msgspec.structs.replace(
            options,
            date_orders={self._column(name): answer for name, answer in options.date_orders.items()},
            decimal_marks={self._column(name): answer for name, answer in options.decimal_marks.items()},
        )
        self._decided = {f.column: found for f in self._formats.values() if (found := f.decide(answered))}
        self.all_questions = [question for f in self._formats.values() if (question := f.question())]
        self.questions = [one for one in self.all_questions if one.column not in self._decided]  # unanswered
        self.values_of_consent = {
            one.column: seen for one in self._consent.values() if (seen := one.listed())
        }
        self.amounts: dict[str, str] = {}
        self.prices: dict[str, str] = {}
        if {"quantity", "total"} <= set(self.mapping.values()) and not self.faults:
            self._settle_prices({self._column(name): answer for name, answer in options.prices.items()})
        elif "quantity" in self.mapping.values() and not self.faults:
            self.reader.price = TOTAL
        if kind == "orders" and {"id", "total"} <= set(self.mapping.values()) and not self.faults:
            self._settle_amounts({self._column(name): answer for name, answer in options.amounts.items()})

    @property
    def is_blocked(self) -> bool:
        """Whether someone must first correct the mapping or answer a question."""
        return bool(self.faults or self.questions or self.unexplained)

    @property
    def meanings(self) -> dict[str, dict[str, str]]:
        """What each listed value of consent means, where that is settled."""
        return {
            column: settled
            for column, values in self.values_of_consent.items()
            if (settled := {one.value: one.meaning for one in values if one.meaning})
        }

    @property
    def unexplained(self) -> dict[str, list[str]]:
        """By column of consent, the values whose meaning someone must choose."""
        return {
            column: unsettled
            for column, values in self.values_of_consent.items()
            if (unsettled := [one.value for one in values if not one.meaning])
        }

    def _consent_columns(self, remembered: dict[str, dict[str, str]]) -> dict[int, ConsentColumn]:
        chosen = {self._column(column): meanings for column, meanings in self.options.meanings.items()}
        if stray := [column for column in chosen if self.mapping.get(column) not in CONSENT_FIELDS]:
            raise Invalid.at("/meanings", f"{quoted(stray[0])} is not read as {listed(CONSENT_FIELDS)}.")
        return {
            index: ConsentColumn(column, name, remembered.get(column, {}) | chosen.get(column, {}))
            for index, (column, name) in enumerate(self.mapping.items())
            if name in CONSENT_FIELDS
        }

    def _settle_prices(self, answers: dict[str, str]) -> None:
        """Decides whether amounts are multiplied by the quantity."""
        prices = PriceColumn(mapping.columns_by_field(self.mapping)["total"][0])
        for group in (*self._by_id.values(), *self.by_email.values()):
            if prices.has_seen_enough:
                break
            for row in _unpack(group):
                prices.see(row[0], self.reader.read(*row).record)
        self.reader.price = answer = prices.decide(answers)
        if question := prices.question():
            self.prices = {prices.column: answer} if answer else {}
            self.all_questions.append(question)
            self.questions += [] if answer else [question]

    def _settle_amounts(self, answers: dict[str, str]) -> None:
        """Decides whether the rows of one order add up, by reading those that share an id."""
        filled = list(self.mapping.values())
        amounts, id_at = AmountColumn(self.columns[filled.index("total")]), filled.index("id")
        for group in (*self._by_id.values(), *self.by_email.values()):
            if group.count(b"\n") > 1:
                sales = map_reduce(_unpack(group), lambda row: row[1][id_at])
                amounts.see(
                    self.reader.read(*row) for id, rows in sales.items() if id and rows[1:] for row in rows
                )
        answer = amounts.decide({EVERY_COLUMN: LINE} | answers if self.reader.price == UNIT else answers)
        self.reader.rows_are_lines = answer == LINE
        if question := amounts.question():
            self.all_questions.append(question)
            self.questions += [] if answer else [question]
            self.amounts = {amounts.column: answer} if answer else {}

    def _column(self, name: str) -> str:
        return name if name == EVERY_COLUMN else mapping.column_named(name, self.columns)

    def _default_state(self) -> str | None:
        if self.options.state:
            read = words.status_reader() if self.kind == "members" else words.state_reader(KINDS[self.kind])
            return converted("/state", read, self.options.state)
        # Mailchimp writes a file for each status, and only these headings tell which.
        headings = set(map(heading_key, self.columns))
        signs = headings & {"unsubcampaignid", "cleancampaignid", "lastchanged"}
        if self.kind == "members" and len(signs) == 1:
            return {"unsubcampaignid": "unsubscribed", "cleancampaignid": "bounced"}.get(signs.pop())
        return None

    @property
    def new_currency(self) -> str | None:
        return self._currencies.new_currency if self._currencies else None

    def _warnings(self) -> Iterator[str]:
        yield from self._left_out.warnings()
        if self._currencies and (warning := self._currencies.warning()):
            yield warning
        if self.kind == "bookings" and not self.state and not _OUTCOME_FIELDS & set(self.mapping.values()):
            yield "No column says who attended, so no booking in this file counts as a visit."
        for column, name in self.mapping.items():
            ids = self.samples[column] if name in ("id", "member_id") else []
            if ids and all(value.endswith(".0") for value in ids):
                yield f"The IDs in {quoted(column)} end in “.0”, and will not match the same IDs without it."
        for column, name in self.mapping.items():
            if name.startswith("fields.") and suggested_field(column, self.samples[column]):
                yield f"{quoted(column)} may be about consent, but only fills a custom field, so it stops no message."
        if self.kind == "orders" and "paid_at" not in self.mapping.values():
            yield "No column says when orders were paid, so they fall in no period and no backtest."

    def _gather(self, table: Table) -> None:
        """Groups the rows by member, packed as JSON, which takes a tenth of the memory of lists of cells."""
        filled = list(self.mapping.values())
        ids = [
            at for at, name in enumerate(filled) if name == ("id" if self.kind == "members" else "member_id")
        ]
        ids.sort(key=lambda at: not mapping.is_own_reference(self.columns[at]))
        email_at, left_out = filled.index("email") if "email" in filled else None, self._left_out
        pack, formats = msgspec.json.Encoder().encode, list(self._formats.items())
        consent, sales = list(self._consent.items()), ContinuedSales(self.kind, filled, self.targets)
        for row in table.rows([index for index, name in enumerate(filled) if name in ("id", "member_id")]):
            number, cells = row
            if left_out.columns and left_out.takes(cells):
                continue
            for index, column_format in formats:
                column_format.see(number, cells[index])
            for index, consent_column in consent:
                consent_column.see(cells[index])
            if self._currencies:
                self._currencies.see(cells)
            if sales.applies:
                sales.fill_in(cells)
            member_id = trimmed(cells[ids[0]]) if ids else ""
            if member_id in EMPTY and ids[1:]:
                member_id = trimmed(cells[ids[1]])
            if member_id not in EMPTY:
                group = self._by_id[trimmed(unguarded(member_id))]
            elif email_at is not None and (email := _address_in(cells[email_at])):
                group = self.by_email[email]
            else:
                group = self._others[number]
            group += pack(row) + b"\n"
            self.row_count += 1
            if self.row_count <= 5:
                self.first_rows.append(row)

    @cached_property
    def reader(self) -> RowReader:
        consent = {one.column: one for one in self._consent.values()}
        return RowReader(
            self.kind,
            self.mapping,
            self.targets,
            self._decided,
            consent,
            self.options,
            self.definitions,
            self.today,
            self._currencies,
        )

    def parts(self) -> tuple[list[Packed], list[Packed], list[Packed]]:
        """Returns the parts of rows with a member's id, with only an email address, and with neither, in order.

        Within the first two, all of a member's rows are in one part, so each is locked and loaded once.
        """
        numbers = count()

        def in_parts(groups: dict[Any, bytearray]) -> list[Packed]:
            parts: list[Packed] = []
            size = PART_SIZE
            for group in groups.values():
                if size >= PART_SIZE:
                    parts.append((next(numbers), []))
                    size = 0
                parts[-1][1].append(group)
                size += group.count(b"\n")
            return parts

        return in_parts(self._by_id), in_parts(self.by_email), in_parts(self._others)

    def read(self, packed: Packed) -> list[ParsedRow]:
        return list(starmap(self.reader.read, _unpack(b"".join(packed[1]))))


def _address_in(cell: str) -> str | None:
    try:
        return fold(read_email(unguarded(cell)))
    except ValueError:
        return None
