// A drain's progress: who may still send, until it is safe to stop.
import {get, now, orNull} from './api.js';
import {callerTable} from './callers.js';
import {h} from './dom.js';
import {badge, card} from './parts.js';
import {duration, number, plural} from './words.js';

const CALLERS_SHOWN = 10;

/** @type {(reach: Reach, since: number) => Child} */
function waiting({safeAt, reason, waitingCount, waiting}, since) {
    const left = Math.max(1000, safeAt - now()), passed = Math.max(0, now() - since);
    const who = waitingCount > 0 ? `${plural(waitingCount, 'caller')} may still send. ` : '';
    const shown = waiting.slice(0, CALLERS_SHOWN);
    return [
        h('div.body',
            [
                h('p', [who, h('strong', `About ${duration(left)} to go.`)]),
                h('progress', [],
                    {'value': Math.round(passed), 'max': Math.round(passed + left), 'aria-label': 'Progress'}),
                reason && h('p.hint', `There may be callers that no node knows of: ${reason}.`),
            ]),
        shown.length > 0 && callerTable(shown),
        waitingCount > shown.length && h('p.note', `and ${number(waitingCount - shown.length)} more`),
    ];
}

/**
 * @param {string} path of an instance or a rule
 * @param {number} since when the drain began
 * @param {string|false} [obstacle] why it is not safe, whatever the callers have had
 * @returns {Promise<Child>}
 */
export async function drainCard(path, since, obstacle) {
    /** @type {Reach|null} */
    const reach = await orNull(get(`${path}/reach`));
    // An instance that was restored a moment ago becomes safe too, as one that is up.
    if (!reach || reach.status === 'UP')
        return null;
    if (obstacle)
        return card('Drain', h('p.body', obstacle), badge('Not safe to stop', 'bad'));
    if (!reach.safe)
        return card('Drain', waiting(reach, since), badge('Not yet safe to stop', 'warn'));
    const text =
        'Every known caller has had the change, and its cache has run out. Requests under way may still finish.';
    return card('Drain', h('p.body', text), badge('Safe to stop', 'good'));
}
