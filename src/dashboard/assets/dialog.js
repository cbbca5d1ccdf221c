// The confirmation before an action, and what it says of the outcome.
import {LoggedOut, messageOf, Refusal} from './api.js';
import {byId, h, patch} from './dom.js';
import {field, notice} from './parts.js';

const TOAST_MS = 8000;
// A double tap does not count its clicks, so the buttons take none at first.
const ARMING_MS = 400;
const RECHECK_MS = 1000;

const dialog = /** @type {HTMLDialogElement} */ (byId('confirm'));
let toastTimer = 0;
/** @type {((event: Event) => void)|undefined} */
let onEscape;

/** @param {Child} text */
function toast(text) {
    patch(byId('toast'), h('div', text));
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => patch(byId('toast'), []), TOAST_MS);
}

/**
 * A time-out or a server's error can come after the change was made.
 * @param {unknown} error
 */
function changedNothing(error) {
    if (error instanceof LoggedOut)
        return true;
    return error instanceof Refusal && (error.status < 500 || error.status === 507) && error.status !== 408;
}

/** @param {Element} part */
function isOnShow(part) {
    return dialog.open && part.isConnected;
}

/**
 * The request may still be on its way, so the state is read for as long as anybody looks.
 * @type {(action: Action, place: Element) => Promise<void>}
 */
async function followState(action, place) {
    while (isOnShow(place)) {
        patch(place, await action.state().catch(() => 'Its state cannot be read yet.'));
        await new Promise(resolve => setTimeout(resolve, RECHECK_MS));
    }
}

/** @type {(action: Action, error: unknown, outcome: Element) => void} */
function tellOfFailure(action, error, outcome) {
    const certain = changedNothing(error), state = h('strong');
    const text = `${certain ? 'Nothing was changed.' : 'No confirmation came, so it may have been applied.'} ${
        messageOf(error)} `;
    if (!isOnShow(outcome))
        return toast(`${action.label} ${action.subject?.[0] || ''}: ${text}`);
    outcome.replaceChildren(notice(certain ? 'bad' : 'warn', [text, state]));
    if (!certain)
        followState(action, state);
}

/** @type {(action: Action, changed: () => void) => void} */
export function confirm(action, changed) {
    const reason = /** @type {HTMLInputElement} */ (h('input', [], {maxlength: 256, autocomplete: 'off'}));
    const cancel = h('button', 'Cancel', {autofocus: true});
    const proceed = h(action.dangerous ? 'button.solid.risky' : 'button.solid', action.label);
    const tools = h('div.tools.arming', [cancel, proceed]);
    const advice = h('div.stack'), outcome = h('div', [], {role: 'alert'});
    let mustExplain = false;

    /** @param {Event} event */
    function leave(event) {
        if (!mustExplain)
            return dialog.close();
        event.preventDefault();
        mustExplain = false;
        cancel.textContent = 'Close';
        patch(outcome, notice('warn', 'It was sent already, and cannot be called back. The answer will show here.'));
    }

    async function send() {
        mustExplain = true;
        proceed.toggleAttribute('disabled', true);
        outcome.replaceChildren();
        try {
            toast(await action.send(reason.value.trim()));
            if (isOnShow(outcome))
                dialog.close();
        } catch (error) {
            tellOfFailure(action, error, outcome);
            cancel.textContent = 'Close';
        }
        mustExplain = false;
        proceed.toggleAttribute('disabled', false);
        changed();
    }

    onEscape = leave;
    cancel.addEventListener('click', leave);
    proceed.addEventListener('click', send);
    dialog.replaceChildren(h('div.body', [
        h('h2', action.question, {id: 'question'}),
        action.subject && h('p.subject', [h('span.name', action.subject[0]), h('span.hint', action.subject[1])]),
        h('p', action.effect, {id: 'effect'}),
        advice,
        field('Reason, for the history (optional)', reason),
        outcome,
        tools,
    ]));
    dialog.showModal();
    setTimeout(() => tools.classList.remove('arming'), ARMING_MS);
    // If the node cannot be asked, the action itself will say so.
    action.advice?.().then(content => patch(advice, content), () => {});
}

export function guardDialog() {
    dialog.addEventListener('cancel', event => onEscape?.(event));
    addEventListener('hashchange', () => dialog.close());
    // The second half of a double click, or a key that is held, lands on whatever has just appeared or been uncovered.
    addEventListener('click', event => {
        if (event.detail > 1 && event.target instanceof HTMLButtonElement)
            event.stopPropagation();
    }, {capture: true});
    addEventListener('keydown', event => {
        if (event.repeat && event.key === 'Enter')
            event.preventDefault();
    });
}
