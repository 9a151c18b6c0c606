// How many keys the document has had, which needs no listener. It is -1 where a key could go elsewhere, or be dropped:
// to a frame, to an open list, or before the first paint.
(() => {
  let focus = document.activeElement;
  while (focus?.shadowRoot?.activeElement) focus = focus.shadowRoot.activeElement;
  const isElsewhere = focus?.matches("iframe, frame, embed, object, :is(select, input):is(:open)") || document.contentType === "application/pdf";
  const hasPainted = document.readyState === "complete" || performance.getEntriesByType("paint").length > 0;
  return isElsewhere || !hasPainted ? -1 : performance.eventCounts.get("keyup");
})()
