"""E-mail: the message as a mail program shows it, under its subject, sender and date. Also a page saved as one."""

import email
import email.policy
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from email.message import EmailMessage, Message

from retrieval.errors import UnreadableFileError
from retrieval.readers.decoding import decode
from retrieval.readers.html.page import Page, html_content
from retrieval.readers.outline import Outline
from retrieval.sections import MAX_HEADING, Content, Section, heading_path

_MAX_NESTING = 20
_SIGNATURES = ("pgp-signature", "pkcs7-signature", "x-pkcs7-signature")


def read_mail(data: bytes, read_attachment: Callable[[str, bytes], Content]) -> Content:
    if not re.match(rb"\s*[!-9;-~]+[: ]", data := data.removeprefix(b"\xef\xbb\xbf")):
        data = decode(data).encode()  # An editor saved it as UTF-16.
    return _message(email.message_from_bytes(data.lstrip(), policy=email.policy.default), read_attachment, 0)


def read_outlook(data: bytes, read_attachment: Callable[[str, bytes], Content]) -> Content:
    """Outlook's .msg, by way of the e-mail that it stands for."""
    import oxmsg

    stored, message = oxmsg.Message.load(data), EmailMessage()
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in stored.recipients)
    headers = {"From": stored.sender, "To": recipients, "Subject": stored.subject}
    for name, value in headers.items():
        message[name] = " ".join((value or "").split())
    if stored.sent_date:
        message["Date"] = stored.sent_date
    message.set_content(stored.html_body or stored.body or "", "html" if stored.html_body else "plain")
    for one in stored.attachments:
        name = " ".join((one.file_name or "without a name").split())
        message.add_attachment(one.file_bytes or b"", "application", "octet-stream", filename=name)
    return _message(message, read_attachment, 0)


def read_web_archive(data: bytes) -> Content:
    """MHTML: a page with its pictures and styles, in the form of an e-mail."""
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)
    texts: dict[str, list[str]] = {"text/html": [], "text/css": []}
    for part in message.walk():
        if part.get_content_type() in texts and isinstance(payload := part.get_payload(decode=True), bytes):
            texts[part.get_content_type()].append(_text(part, payload))
    if not texts["text/html"]:
        raise UnreadableFileError("The file holds no web page. Save the page again.")
    page = Page(texts["text/html"][0], *texts["text/css"])
    page.write(outline := Outline())
    return Content(outline.sections(), page.warnings, page.title)


def _message(message: Message, read_attachment: Callable[[str, bytes], Content], depth: int) -> Content:
    fields = {name: _header(message, name) for name in ("from", "to", "cc", "date", "subject")}
    fields = {name: value for name, value in fields.items() if value}
    if moment := getattr(message["date"], "datetime", None):
        fields["date"] = moment.date().isoformat()
    sender = f"From {fields['from']}"[:MAX_HEADING] if "from" in fields else ""
    sender = ", ".join(filter(None, [sender, fields.get("date")]))
    lines = [f"{name.title()}: {fields[name]}" for name in ("to", "cc") if name in fields]
    sections: list[Section] = []
    warnings: list[str] = []
    for part in _shown(message, depth):
        name, kind, payload = part.get_filename() or "", part.get_content_type(), part.get_payload(decode=True)
        data = payload if isinstance(payload, bytes) else b""
        if kind == "message/rfc822" and isinstance(inner := part.get_payload(0), Message):
            content = _message(inner, read_attachment, depth + 1)
            name = content.title
        elif kind in ("text/plain", "text/html") and not name:
            text = _text(part, data)
            content = html_content(text) if kind == "text/html" else Content([Section(text)])
        else:
            try:
                content = read_attachment(name, data)
            except UnreadableFileError as error:
                warnings.append(f"The attachment {name or kind} was not read. {error}")
                continue
        for section in content.sections:
            place = ", ".join(filter(None, [name, section.location]))
            sections.append(
                replace(section, heading=heading_path(name[:MAX_HEADING], section.heading), page=None, location=place)
            )
        warnings += [f"{name}: {warning}" if name else warning for warning in content.warnings]
    sections = [section for section in sections if section.text.strip()] or [Section(fields.get("subject", ""))]
    if lines and not sections[0].heading and sections[0].kind != "row":
        sections[0] = replace(sections[0], text="\n".join(lines) + f"\n\n{sections[0].text}")
    elif lines:
        sections.insert(0, Section("\n".join(lines)))
    sections = [replace(section, heading=heading_path(sender, section.heading)) for section in sections]
    return Content(sections, warnings, fields.get("subject", ""), fields)


def _header(message: Message, name: str) -> str:
    return " ".join(str(message[name] or "").split())


def _shown(part: Message, depth: int) -> Iterator[Message]:
    """Of a text that is given in several forms, the last, which is the richest."""
    if depth > _MAX_NESTING:
        raise UnreadableFileError(
            f"The message is nested over {_MAX_NESTING} levels deep. Save its parts on their own."
        )
    kind, inner = part.get_content_subtype(), part.get_payload()
    if part.get_content_maintype() == "multipart" and isinstance(inner, list):
        parts = [one for one in inner if isinstance(one, Message)]
        if kind == "alternative":
            parts = [one for one in parts if one.is_multipart() or one.get_content_subtype() in ("plain", "html")][-1:]
        for one in parts[:1] if kind == "related" else parts:
            yield from _shown(one, depth + 1)
    elif kind not in _SIGNATURES:
        yield part


def _text(part: Message, data: bytes) -> str:
    try:
        text = data.decode(part.get_content_charset() or "utf-8")
    except (UnicodeError, LookupError):  # Mail programs often name no character set, or the wrong one.
        text = decode(data)
    text = text.replace("\r\n", "\n")
    if str(part.get_param("format")).lower() == "flowed":  # A line that ends in a space goes on in the next.
        text = re.sub(
            r"(?<!\n--) \n(?:>+ ?(?=\S))?", "" if str(part.get_param("delsp")).lower() == "yes" else " ", text
        )
    return text
