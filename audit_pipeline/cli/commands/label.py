"""The `label` command. Like the others, it imports what it needs when it runs."""

import signal

import click

from audit_pipeline.cli.options import study_option
from audit_pipeline.errors import AuditError
from audit_pipeline.storage.study import Study
from audit_pipeline.wording import counted


@click.command()
@click.option("--url", required=True, help="An OpenAI-compatible endpoint, such as http://127.0.0.1:8080/v1.")
@click.option("--model", metavar="NAME", required=True, help="The model's name at that endpoint.")
@click.option("--limit", metavar="N", type=click.IntRange(1), help="Send at most this many texts.")
@click.option("--dry-run", is_flag=True, help="Say how many texts would go where, and send nothing.")
@study_option
def label(url: str, model: str, limit: int | None, dry_run: bool, study: Study) -> None:
    """Have a language model read the ads that may be housing, employment or credit.

    Only an ad's words and its page's name are sent. A key, if one is needed, comes from ADAUDIT_LLM_KEY.
    These labels override the study's model, and never confirm a lead.
    """
    from audit_pipeline.cli import workflow
    from audit_pipeline.cli.terminal import progress_display, say
    from audit_pipeline.review.llm.endpoint import Endpoint
    from audit_pipeline.review.llm.reading import Tally, read_texts, texts_to_send

    endpoint = Endpoint.at(url, model)
    workflow.build_stale(study.open())
    waiting = texts_to_send(study, endpoint.model)
    items, tally = waiting[:limit], Tally()
    place = "on this computer" if endpoint.access.is_local else "outside this computer"
    say(
        f"{counted(len(items), 'text')}{f' of {len(waiting):,}' * (len(items) < len(waiting))} "
        f"{'would' if dry_run else 'will'} go to the model {endpoint.model} at {endpoint.access.url}, {place}. "
        "Each is sent with its page's name, and with no audience or targeting."
    )
    if dry_run:
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_display() as progress:
            read_texts(study, items, endpoint, tally, progress)
    except (AuditError, KeyboardInterrupt) as error:
        raise AuditError(f"{str(error) or 'Interrupted.'} Run the same command to go on from here.") from None
    finally:
        signal.signal(signal.SIGTERM, before)
        say(f"Recorded {counted(tally.labelled, 'label')}, and {counted(tally.bad.total(), 'bad answer')}.")
        for cause, count in tally.bad.most_common():
            say(f"  {count:,} gave no label, since {cause}.")
    workflow.build_and_summarise(study)
