"""The settings of a process that are not a module's attributes, and how each is read and put back."""

from __future__ import annotations

import _locale
import _signal  # type: ignore[import-not-found]
import _socket
import contextlib
import gc
import operator
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

from perdure_worker._resource import resource

_DECIMAL_FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp", "traps", "flags")
_PLAIN_LOGGER = (0, True, False, (), ())
_ABSENT = object()
_FILE_IDENTITY = operator.attrgetter("st_dev", "st_ino")
_STREAM_STATE = operator.attrgetter("closed", "encoding", "errors")


class Setting(NamedTuple):
    read: Callable[[], Any]
    """If this gives a dict or a list, each entry is a setting of its own."""
    write: Callable[[Any], object] | None = None
    """None for a setting that cannot be put back."""


class Settings:
    """The settings of the process and of the imported modules, and the value that each should have."""

    def __init__(self) -> None:
        self._settings = list(_of_the_process())
        self._not_imported = dict(_OF_MODULES)
        self._baseline: list[Any] = []
        self.adopt([])

    def read(self) -> list[Any]:
        return [read() for read, _ in self._settings]

    def adopt(self, before: list[Any]) -> None:
        """Makes what has changed since `read` a part of the baseline."""
        for name in self._not_imported.keys() & sys.modules.keys():
            self._settings += self._not_imported.pop(name)(sys.modules[name])
        after = self.read()
        self._baseline = [*map(_merged, self._baseline, before, after), *after[len(before) :]]

    def changes(self) -> list[tuple[Setting, Any]]:
        """Each setting that differs from the baseline, with its value there."""
        if (found := self.read()) == self._baseline:
            return []
        return [(each, value) for each, value, now in zip(self._settings, self._baseline, found) if now != value]


def _merged(baseline: Any, before: Any, after: Any) -> Any:
    if type(after) is list:
        return list(map(_merged, baseline, before, after))
    if type(after) is dict:
        changed = {key for key in before.keys() | after.keys() if before.get(key, _ABSENT) != after.get(key, _ABSENT)}
        return {
            key: (after if key in changed else baseline)[key]
            for key in baseline.keys() - changed | changed & after.keys()
        }
    return baseline if before == after else after


def _of_the_process() -> Iterator[Setting]:
    """These are read after every attempt, so they go straight to C. `signal` would make an enum of each answer."""
    yield Setting(_streams)
    yield Setting(partial(os.getpriority, os.PRIO_PROCESS, 0))
    yield Setting(os.geteuid)
    yield Setting(os.getegid)
    yield Setting(partial(_signal.pthread_sigmask, _signal.SIG_BLOCK, ()))  # Unblocking a signal would deliver it.
    timers = (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)
    # Only a timer that repeats is armed again.
    yield _numbered(timers, _signal.getitimer, lambda timer, was: _signal.setitimer(timer, was[1], was[1]))
    yield _numbered(sorted(_signal.valid_signals()), _signal.getsignal, _signal.signal)
    limits = sorted({number for name, number in vars(resource).items() if name.startswith("RLIMIT_")})
    yield _numbered(limits, resource.getrlimit, resource.setrlimit)
    yield _swapped(_signal.set_wakeup_fd, -1)
    yield _swapped(os.umask, 0o077)
    yield Setting(os.getcwd, os.chdir)
    yield Setting(partial(_time_zone, time.localtime), lambda _: time.tzset())
    yield Setting(partial(_locale.setlocale, _locale.LC_ALL), partial(_locale.setlocale, _locale.LC_ALL))
    yield Setting(_socket.getdefaulttimeout, _socket.setdefaulttimeout)
    yield Setting(sys.gettrace, sys.settrace)
    yield Setting(sys.getprofile, sys.setprofile)
    yield Setting(sys.getrecursionlimit, sys.setrecursionlimit)
    yield Setting(sys.getswitchinterval, sys.setswitchinterval)
    yield Setting(gc.isenabled, lambda is_enabled: gc.enable() if is_enabled else gc.disable())
    yield Setting(gc.get_threshold, lambda thresholds: gc.set_threshold(*thresholds))
    yield Setting(gc.get_debug, gc.set_debug)
    if hasattr(sys, "get_int_max_str_digits"):
        yield Setting(sys.get_int_max_str_digits, sys.set_int_max_str_digits)
    if sys.platform == "linux":
        yield Setting(partial(os.sched_getaffinity, 0), partial(os.sched_setaffinity, 0))


def _swapped(swap: Callable[[Any], Any], neutral: int) -> Setting:
    """For a setting that can only be read by changing it."""

    def read() -> Any:
        if (value := swap(neutral)) != neutral:
            swap(value)
        return value

    return Setting(read, swap)


def _entries(private: dict[Any, Any]) -> Setting:
    """For a private dict that holds settings, where most hold a cache."""

    def write(entries: dict[Any, Any]) -> None:
        private.update(entries)
        for key in private.keys() - entries.keys():
            del private[key]

    return Setting(private.copy, write)


def _numbered(numbers: Any, get: Callable[[int], Any], put: Callable[[int, Any], object]) -> Setting:
    def write(values: list[Any]) -> None:
        for number, value in zip(numbers, values):
            if get(number) != value:
                put(number, value)

    return Setting(lambda: list(map(get, numbers)), write)


def _streams() -> Any:
    streams = map(_STREAM_STATE, (sys.__stdin__, sys.__stdout__, sys.__stderr__))
    return sys.stdout, sys.stderr, *streams, *map(_FILE_IDENTITY, map(os.fstat, range(3)))


def _time_zone(localtime: Callable[[int], time.struct_time]) -> Any:
    return localtime(0), time.tzname


def _decimal(context: Callable[[], Any]) -> Setting:
    def read() -> list[Any]:
        *numbers, traps, flags = operator.attrgetter(*_DECIMAL_FIELDS)(context())
        return [*numbers, traps.copy(), flags.copy()]

    def write(values: list[Any]) -> None:
        for name, value in zip(_DECIMAL_FIELDS, values):
            setattr(context(), name, value)

    return Setting(read, write)


def _loggers(logging: Any) -> dict[str, Any]:
    named = logging.root.manager.loggerDict.copy()
    return {name: each for name, each in named.items() if isinstance(each, logging.Logger)} | {"": logging.root}


def _read_loggers(logging: Any) -> dict[str, Any]:
    """Without those that have no configuration, since a logger is made by asking for it."""
    found = {}
    for name, logger in _loggers(logging).items():
        handlers = tuple((each, each.level, each.formatter, tuple(each.filters)) for each in logger.handlers)
        found[name] = (logger.level, logger.propagate, logger.disabled, tuple(logger.filters), handlers)
    return {name: state for name, state in found.items() if state != _PLAIN_LOGGER}


def _write_loggers(logging: Any, states: dict[str, Any]) -> None:
    for name, logger in _loggers(logging).items():
        for handler in logger.handlers:
            with contextlib.suppress(ValueError):  # The step has closed its file.
                handler.flush()
        logger.level, logger.propagate, logger.disabled, filters, handlers = states.get(name, _PLAIN_LOGGER)
        logger.filters, logger.handlers = list(filters), [handler for handler, *_ in handlers]
        for handler, level, formatter, its_filters in handlers:
            handler.level, handler.formatter, handler.filters = level, formatter, list(its_filters)
    logging.root.manager._clear_cache()


def _write_dialects(csv: Any, dialects: dict[str, Any]) -> None:
    for name in csv.list_dialects():
        csv.unregister_dialect(name)
    for name, dialect in dialects.items():
        csv.register_dialect(name, dialect)


def _pandas_options(config: Any) -> dict[str, Any]:
    """Not by way of `get_option`, which warns of those that are deprecated."""
    names = config._registered_options
    return {name: reduce(operator.getitem, name.split("."), config._global_config) for name in names}


def _write_pandas_options(config: Any, options: dict[str, Any]) -> None:
    for name, value in _pandas_options(config).items():
        if value is not options[name]:
            config.set_option(name, options[name])


_OF_MODULES: dict[str, Callable[[Any], list[Setting]]] = {
    "calendar": lambda it: [Setting(it.firstweekday, it.setfirstweekday)],
    "csv": lambda it: [
        Setting(it.field_size_limit, it.field_size_limit),
        Setting(lambda: {name: it.get_dialect(name) for name in it.list_dialects()}, partial(_write_dialects, it)),
    ],
    "decimal": lambda it: [_decimal(it.getcontext), _decimal(lambda: it.DefaultContext)],
    "json": lambda it: [_entries(vars(it._default_encoder))],
    "logging": lambda it: [
        _entries(it._levelToName),
        _entries(it._nameToLevel),
        Setting(partial(_read_loggers, it), partial(_write_loggers, it)),
        Setting(lambda: it.root.manager.disable, it.disable),
    ],
    "multiprocessing": lambda it: [
        Setting(partial(it.get_start_method, allow_none=True), partial(it.set_start_method, force=True))
    ],
    "numpy": lambda it: [
        Setting(it.geterr, lambda modes: it.seterr(**modes)),
        Setting(it.get_printoptions, lambda options: it.set_printoptions(**options)),
    ],
    "pandas._config.config": lambda it: [Setting(partial(_pandas_options, it), partial(_write_pandas_options, it))],
    "threading": lambda it: [
        _swapped(it.stack_size, 0),
        Setting(partial(getattr, it.main_thread(), "name"), partial(setattr, it.main_thread(), "name")),
    ],
    "tracemalloc": lambda it: [Setting(it.is_tracing)],
    "xml.etree.ElementTree": lambda it: [_entries(it._namespace_map)],
}
