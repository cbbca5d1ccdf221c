// Who changed what, and why an instance left.
import {get} from './api.js';
import {h} from './dom.js';
import {blank, card, heading, instanceLink, link, moment, pager, table} from './parts.js';
import {href} from './routes.js';
import {dateAndTime, duration, STATUSES} from './words.js';

const NOTHING = 'No change has been recorded.';

/** @type {Record<string, string>} */
const WITHOUT_INSTANCE = {
    'rule-set': 'Rule set',
    'rule-removal': 'Rule removed',
    'rule-expiry': 'Rule expired',
    'release': 'Guard released',
};

/**
 * @param {Change} change
 * @returns {{text: string, tone: Tone}}
 */
function happening({type, cause, status}) {
    if (type === 'evicted')
        return {text: 'Evicted', tone: 'bad'};
    if (type === 'cancelled')
        return {text: 'Cancelled', tone: 'quiet'};
    if (!status)
        return {text: WITHOUT_INSTANCE[cause] || cause, tone: 'quiet'};
    const {label, tone} = STATUSES[status];
    const state = label.toLowerCase();
    /** @type {Record<string, string>} */
    const updates = {
        'override': status === 'OUT_OF_SERVICE' ? 'Drained' : `Overridden, now ${state}`,
        'override-removal': `Restored, now ${state}`,
        'edit': 'Edited',
        'group': `Group switched, now ${state}`,
        'rule': `Followed a rule, now ${state}`,
        'check': status === 'UP' ? 'No longer held down by its check' : `Fails its health check, now ${state}`,
    };
    return {text: type === 'registered' ? `Registered as ${state}` : updates[cause] || `Reported ${state}`, tone};
}

/** @param {Change} change */
function whoOrWhy({type, time, origin, user, address, lastHeartbeat, author, authorAddress, node, reason}) {
    if (type === 'evicted')
        return lastHeartbeat ? `lease ended ${duration(time - lastHeartbeat)} after its last heartbeat` : 'lease ended';
    if (authorAddress) {
        const who = [author && `by ${author}`, `from ${authorAddress}`, origin !== 'client' && `at ${node}`];
        return who.filter(Boolean).join(' ') + (reason ? `: ${reason}` : '');
    }
    const peer = {'muster-peer': 'through a Muster peer', 'eureka-peer': 'through a Eureka peer'}[origin];
    return [peer, user && `by ${user}`, address && `from ${address}`].filter(Boolean).join(' ');
}

/** @param {Change} change */
function keyOf({time, requested, cause, app, id, rule}) {
    return JSON.stringify([time, requested, cause, app, id, rule]);
}

/** @param {Change} change */
function subject({app, id, rule}) {
    return app && id ? instanceLink({app, id}) : rule || 'This node';
}

/** @type {(change: Change, about: {app?: string, id?: string}) => Element} */
function entry(change, about) {
    const {text, tone} = happening(change);
    const lines = [
        h('div.line', [h('strong', text), moment(change.requested || change.time)]),
        !about.id && h('div.clipped', subject(change), {title: change.id || ''}),
        h('div.hint', [!about.app && change.app, whoOrWhy(change)].filter(Boolean).join(' · ')),
    ];
    return h(`li.${tone}`, lines, {'data-key': keyOf(change)});
}

/** @type {(title: string, about: {app?: string, id?: string}) => Promise<Element>} */
export async function historyCard(title, about) {
    /** @type {{events: Change[]}} */
    const {events} = await get('history', {...about, limit: '7'});
    if (events.length === 0)
        return card(title, blank(NOTHING));
    const list = h('ol.timeline', events.map(change => entry(change, about)));
    return card(title, list, link('See all', href(['history'], about)));
}

/** @type {(route: Route) => Promise<View>} */
export async function historyView(route) {
    const {app, id, after} = route.query;
    /** @type {{events: Change[], next: string|null}} */
    const {events, next} = await get('history', {app, id, after, limit: '100'});
    const list = table(events, keyOf, [
        ['Instance', 'lead', subject],
        ['Change', 'plain', change => h(`span.key.${happening(change).tone}`, happening(change).text)],
        ['Application', 'text', change => change.app && link(change.app, href(['apps', change.app]))],
        ['Who or why', 'text', whoOrWhy],
        ['When', 'figure', change => dateAndTime(change.requested || change.time)],
    ]);
    const title = app ? `History of ${id || app}` : 'History';
    const body = h('section.card', [events.length > 0 ? list : blank(NOTHING), pager(route, next)]);
    return {title, content: [heading(title, {above: app && link('History', href(['history']))}), body]};
}
