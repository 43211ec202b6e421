"""The part of the API that reads records. These are plain functions, which FastAPI runs in threads."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from cordboard.server.records import export
from cordboard.server.records.archive import Archive
from cordboard.server.records.recording import as_wav, load_answer, recording_as_wav
from cordboard.server.records.views import (
    CallDetail,
    CallFilter,
    CallSummary,
    Label,
    LiveCall,
    PromptCounts,
    StoredTurn,
)

NO_ANSWER = "there is no such recorded answer"
ID = r"^[0-9A-Za-z._-]{1,100}$"
CallId = Annotated[str, Path(pattern=ID)]
TurnId = Annotated[int, Path(ge=1, lt=2**63)]
Name = Annotated[str | None, Query(max_length=200, pattern="^[^\0]*$")]
Limit = Annotated[int, Query(ge=1, le=500)]


class CallPage(CallFilter):
    before: str | None = Field(None, pattern=ID, description="The id of the last call on the previous page.")
    limit: int = Field(50, ge=1, le=500)


def gives(media_type: str) -> dict[str, Any]:
    """Return the arguments of a route that answers in something other than JSON."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def record_routes(archive: Archive, tables_made: Callable[[], Awaitable[None]]) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(tables_made)])

    @routes.get("/calls")
    def list_calls(page: Annotated[CallPage, Query()]) -> list[CallSummary]:
        """Calls on every node, newest first."""
        return archive.calls(page, page.before, page.limit)

    @routes.get("/calls/live")
    def list_live_calls() -> list[LiveCall]:
        return archive.live_calls()

    @routes.get("/calls/{call_id}")
    def get_call(call_id: CallId) -> CallDetail:
        if call := archive.call(call_id):
            return call
        raise HTTPException(404, "there is no such call")

    @routes.get("/calls/{call_id}/audio", **gives("audio/wav"))
    def get_recording(call_id: CallId) -> Response:
        """The caller is on the left channel, and Cordboard on the right."""
        if not (samples := archive.recorded_samples(call_id)):
            raise HTTPException(404, "there is no recording of that call")
        return _download(archive, f"{call_id}.wav", "audio/wav", recording_as_wav(archive, call_id, samples))

    @routes.get("/prompts")
    def list_prompts(
        dialog: Name = None, days: Annotated[int, Query(ge=1, le=36_500)] = 7, limit: Limit = 100
    ) -> list[PromptCounts]:
        """Questions, with those that fail most often first. Days are in UTC."""
        return archive.prompts(dialog, days, limit)

    @routes.get("/answers")
    def list_answers(
        labelled: bool = False,
        prompt_id: Name = None,
        before: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
        limit: Limit = 50,
    ) -> list[StoredTurn]:
        """Rejected spoken answers that have no label yet, or the labelled ones; newest first."""
        return archive.answers(labelled, prompt_id, before, limit)

    @routes.get("/answers/{turn_id}/audio", **gives("audio/wav"))
    def get_answer_audio(turn_id: TurnId) -> Response:
        if not (turn := archive.turn(turn_id)) or not turn.audible:
            raise HTTPException(404, NO_ANSWER)
        return Response(as_wav(load_answer(archive, turn)), media_type="audio/wav")

    @routes.put("/answers/{turn_id}/label", status_code=204)
    def label_answer(turn_id: TurnId, label: Label) -> None:
        if not archive.label(turn_id, label):
            raise HTTPException(404, NO_ANSWER)

    @routes.delete("/answers/{turn_id}/label", status_code=204)
    def remove_label(turn_id: TurnId) -> None:
        if not archive.label(turn_id, None):
            raise HTTPException(404, NO_ANSWER)

    @routes.get("/export/calls.csv", **gives("text/csv"))
    def export_calls(wanted: Annotated[CallFilter, Query()]) -> Response:
        return _download(archive, "calls.csv", "text/csv", export.calls_csv(archive, wanted))

    @routes.get("/export/turns.csv", **gives("text/csv"))
    def export_turns(wanted: Annotated[CallFilter, Query()]) -> Response:
        return _download(archive, "turns.csv", "text/csv", export.turns_csv(archive, wanted))

    @routes.get("/export/labels.zip", **gives("application/zip"))
    def export_labels(prompt_id: Name = None) -> Response:
        """Labelled answers for `cordboard evaluate` and `cordboard adapt`, in a folder for each grammar."""
        return _download(archive, "labels.zip", "application/zip", export.labels_zip(archive, prompt_id))

    return routes


def _download(
    archive: Archive, name: str, media_type: str, pieces: Iterator[str] | Iterator[bytes]
) -> Response:
    archive.calls(CallFilter(), None, 1)  # A lost database should give 503, not 200 and half a file.
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces, media_type=media_type, headers=headers)
