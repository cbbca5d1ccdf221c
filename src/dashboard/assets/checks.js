// Health checks and their errors.
import {get} from './api.js';
import {h} from './dom.js';
import {appLink, badge, blank, card, chips, facts, heading, instanceLink, moment, pager, table, tabs} from './parts.js';

/** @type {Record<CheckState, {label: string, tone: Tone, meaning: string}>} */
const STATES = {
    failing: {label: 'Failing', tone: 'bad', meaning: 'Callers do not get it until it passes again.'},
    doubted: {
        label: 'Doubted',
        tone: 'warn',
        meaning: 'It fails, but so does its whole application. It is left up, since the fault may be in the check.'
    },
    skipped: {label: 'Skipped', tone: 'quiet', meaning: 'It is not probed.'},
    passing: {label: 'Passing', tone: 'good', meaning: 'No verdict stands against it.'},
};

/** @param {Check} check */
function stateBadge({state}) {
    return badge(STATES[state].label, STATES[state].tone);
}

/** @param {Check} check */
export function checkCard(check) {
    const rows = facts([
        [check.state === 'passing' ? 'Note' : 'Error', check.error],
        ['Since', moment(check.since)],
        ['Check', check.name],
        ['Probed by node', check.node],
    ]);
    return card('Health check', [rows, h('p.note', STATES[check.state].meaning)], stateBadge(check));
}

/** @type {(route: Route, summary: Summary) => Promise<View>} */
export async function checksView(route, {cluster}) {
    const states = /** @type {CheckState[]} */ (Object.keys(STATES));
    const {app, after} = route.query;
    // It opens on the worst, which would otherwise be lost among those that pass.
    const worst = states.find(each => cluster.checks[each] > 0);
    const state = route.query.state || worst;
    if (!state) {
        const advice =
            blank('No instance has a health check. Give the nodes muster.health.networks and muster.health.checks.');
        return {title: 'Checks', content: [heading('Checks', {}), h('section.card', advice)]};
    }
    /** @type {{checks: (Check & Target)[], next: string|null}} */
    const {checks, next} = await get('checks', {app, state, after});
    const list = table(checks, each => JSON.stringify([each.app, each.id]), [
        ['Instance', 'lead', instanceLink],
        ['State', 'plain', stateBadge],
        ['Application', 'text', each => appLink(each.app)],
        ['Check', 'brief', each => each.name],
        ['Since', 'figure', each => moment(each.since)],
        [state === 'passing' ? 'Note' : 'Error', 'error', each => each.error],
    ]);
    const choices = states.map(
        each => ({label: STATES[each].label, count: app ? undefined : cluster.checks[each], query: {state: each}}));
    const body = [
        tabs({...route, query: {...route.query, state}}, choices),
        chips(route, ['state']),
        checks.length > 0 ? list : blank('No instance is in this state.'),
        pager({...route, query: {...route.query, state}}, next),
    ];
    return {title: 'Checks', content: [heading('Checks', {}), h('section.card', body)]};
}
